//! Names the shape of a signal on pin P0.03 (A0), of 6 to 18 Hz.
//!
//! Keep the signal between ground and the board's VDD pin, which is about 3 V. The chip can be
//! damaged by 0.3 V beyond either.
//!
//! Two tasks share one executor. `run_async` yields between slices of work, so the sampling task
//! keeps its beat while the model runs.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embassy_nrf::saadc::{self, ChannelConfig, Gain, Reference, Saadc};
use embassy_sync::{blocking_mutex::raw::ThreadModeRawMutex, signal::Signal};
use embassy_time::{Duration, Ticker};
use microfuse::SlidingWindow;
use static_cell::ConstStaticCell;
use {defmt_rtt as _, panic_probe as _};

#[microfuse::model("../models/waveform/model.tflite")]
struct Waveform;

const SHAPES: [&str; 4] = ["flat", "sine", "square", "sawtooth"];
const SAMPLES_A_SECOND: u64 = 200;
const LENGTH: usize = 64;
const HOP: usize = 32;

static MODEL: ConstStaticCell<Waveform> = ConstStaticCell::new(Waveform::new());
/// The newest window. If the model falls behind it misses windows, and never sees a torn one.
static WINDOW: Signal<ThreadModeRawMutex, [i8; LENGTH]> = Signal::new();

embassy_nrf::bind_interrupts!(struct Interrupts {
    SAADC => saadc::InterruptHandler;
});

#[embassy_executor::task]
async fn sample(mut adc: Saadc<'static, 1>) {
    let mut recent = SlidingWindow::<i8, LENGTH, HOP>::new();
    let mut ticker = Ticker::every(Duration::from_hz(SAMPLES_A_SECOND));
    loop {
        ticker.next().await;
        let mut reading = [0];
        adc.sample(&mut reading).await;
        // The converter's 12 bits span the model's range of −128 to 127.
        let level = (reading[0].clamp(0, 4095) / 16 - 128) as i8;
        if let Some(window) = recent.push(level) {
            let mut input = [0; LENGTH];
            window.copy_to(&mut input);
            WINDOW.signal(input);
        }
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    let chip = embassy_nrf::init(Default::default());
    // The instruction cache is off after reset, and the kernels' loops are sized to run from it.
    embassy_nrf::pac::NVMC.icachecnf().write(|config| config.set_cacheen(true));

    // Full scale is VDD. The default, 3.6 V, is more than the pin may be given.
    let mut channel = ChannelConfig::single_ended(chip.P0_03);
    (channel.reference, channel.gain) = (Reference::VDD1_4, Gain::Gain1_4);
    let adc = Saadc::new(chip.SAADC, Interrupts, Default::default(), [channel]);
    adc.calibrate().await;
    spawner.spawn(sample(adc).expect("the task is spawned once"));

    let model = MODEL.take();
    loop {
        let mut input = model.lend_input();
        *input.shaped() = WINDOW.wait().await;
        let scores = input.run_async().await;
        if let Some(best) = microfuse::top_k::<1, _>(scores).first() {
            defmt::info!("{=str} (score {})", SHAPES[best.index], best.score);
        }
    }
}
