//! Logs the words that a PDM microphone hears.
//!
//! The board has none of its own. Connect one's clock to P0.26 and its data to P0.27, its supply to
//! the board's VDD, and its ground and its channel select to ground.

#![no_std]
#![no_main]

use embassy_executor::Spawner;
use embassy_nrf::{
    config::{Config, HfclkSource},
    pdm::{self, Frequency, Pdm, Ratio, SamplerState},
};
use listener::{BLOCK, Listener};
use static_cell::ConstStaticCell;
use {defmt_rtt as _, panic_probe as _};

static LISTENER: ConstStaticCell<Listener> = ConstStaticCell::new(Listener::new());

embassy_nrf::bind_interrupts!(struct Interrupts {
    PDM => pdm::InterruptHandler<embassy_nrf::peripherals::PDM>;
});

#[embassy_executor::main]
async fn main(_spawner: Spawner) {
    // The crystal keeps the sample rate true.
    let mut clocks = Config::default();
    clocks.hfclk_source = HfclkSource::ExternalXtal;
    let chip = embassy_nrf::init(clocks);
    // The instruction cache is off after reset, and the kernels' loops are sized to run from it.
    embassy_nrf::pac::NVMC.icachecnf().write(|config| config.set_cacheen(true));

    // 1,280 kHz over 80 is 16 kHz.
    let (frequency, ratio) = (Frequency::_1280k, Ratio::Ratio80);
    let config = pdm::Config { frequency, ratio, ..Default::default() };
    let mut microphone = Pdm::new(chip.PDM, Interrupts, chip.P0_26, chip.P0_27, config);

    // DMA fills one block while the listener takes the other, so it has 20 ms for each.
    let (listener, mut blocks) = (LISTENER.take(), [[0; BLOCK]; 2]);
    let hear = |block: &[i16; BLOCK]| {
        listener.hear(block);
        SamplerState::Sampled
    };
    microphone.run_task_sampler(&mut blocks, hear).await.expect("nothing else has started it");
}
