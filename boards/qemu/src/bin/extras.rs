//! Tests of what generated code offers beside `run`. Expected outputs are TFLite Micro's.

#![no_std]
#![no_main]

use core::{cell::Cell, hint::black_box, pin::pin, task::Poll};

use defmt::{assert, assert_eq, unwrap};
use embassy_futures::{block_on, poll_once, select::select, yield_now};
use microfuse::{Detector, SlidingWindow, top_k};

#[microfuse::model("../models/waveform/model.tflite", self_test, weights_section = ".ram_weights")]
struct Waveform;

/// Its rows stream through the layers, so it stops and resumes in the midst of them.
#[microfuse::model("../models/residual/model.tflite", self_test, optimize = "ram")]
struct Residual;

/// The last sample's input and output, which end their `.npy` files.
macro_rules! last_sample {
    ($case:literal) => {
        (
            tail(include_bytes!(concat!("../../../models/", $case, "/in0.npy"))),
            tail(include_bytes!(concat!("../../../models/", $case, "/out0.npy"))),
        )
    };
}

fn tail<const N: usize>(file: &[u8]) -> &[i8; N] {
    unwrap!(bytemuck::cast_slice(file).last_chunk())
}

fn run_async_lets_other_tasks_run() {
    let ((input, expected), turns) = (last_sample!("residual"), Cell::new(0));
    let mut model = Residual::new();
    let task = async { assert_eq!(model.run_async(input).await, expected) };
    let other = async {
        loop {
            turns.set(turns.get() + 1);
            yield_now().await;
        }
    };
    block_on(select(task, other));
    assert!(turns.get() > Residual::profile().iter().count(), "only {} turns", turns.get());
}

fn a_dropped_run_async_leaves_the_model_usable() {
    let (input, expected) = last_sample!("residual");
    let mut model = Residual::new();
    for polls in [1, 2, 9] {
        {
            let mut run = pin!(model.run_async(&[-77; _]));
            for _ in 0..polls {
                assert!(matches!(poll_once(&mut run), Poll::Pending));
            }
        }
        assert_eq!(model.run(input), expected);
    }
}

fn the_profile_accounts_for_every_cycle_of_a_wrapping_counter() {
    const STEP: u32 = 1000;
    let (input, expected) = last_sample!("residual");
    let (mut profile, mut readings) = (Residual::profile(), 0_u32);
    let counter = || {
        readings += 1;
        (readings * STEP).wrapping_sub(5 * STEP)
    };
    assert_eq!(Residual::new().run_profiled(input, &mut profile, counter), expected);
    defmt::debug!("{}", profile);
    assert!(readings > 5, "the counter never wrapped");
    assert_eq!(profile.total(), u64::from((readings - 1) * STEP));
    assert!(profile.iter().all(|(_, cycles)| cycles > 0));
    assert_eq!(profile.iter().filter(|(name, _)| name.contains("CONV_2D")).count(), 6);
}

fn the_self_test_passes() {
    assert_eq!(Residual::new().self_test(), Ok(()));
    assert_eq!(Waveform::new().self_test(), Ok(()));
}

/// The words of `.ram_weights`; see `memory.x`.
fn ram_weights() -> impl ExactSizeIterator<Item = *mut u32> {
    unsafe extern "C" {
        static mut __ram_weights_start: u8;
        static mut __ram_weights_end: u8;
    }
    let (start, end) = (&raw mut __ram_weights_start, &raw mut __ram_weights_end);
    (start as usize..end as usize).step_by(4).map(|address| address as *mut u32)
}

fn weights_lie_in_their_section() {
    let (input, expected) = last_sample!("waveform");
    // The four layers' filters and 32-bit biases. `WEIGHT_BYTES` also counts tables of offsets,
    // which stay with the program.
    let trained = 12 * (5 + 4) + 16 * (5 * 12 + 4) + 20 * (3 * 16 + 4) + 4 * (20 + 4);
    assert!(4 * ram_weights().len() >= trained);
    assert_eq!(Waveform::new().run(input), expected);
}

fn the_self_test_names_the_kernel_of_a_corrupted_weight() {
    let mut model = Waveform::new();
    let mut blamed = [false; Waveform::KERNELS];
    for word in ram_weights().step_by(3) {
        // SAFETY: the word is aligned and in RAM.
        let sound = unsafe { word.read_volatile() };
        // SAFETY: no reference to the word is in use. The write stands in for a hardware fault.
        let store = |value| unsafe { word.write_volatile(value) };
        store(sound ^ 0x4000_0000);
        if let Err(error) = black_box(&mut model).self_test() {
            assert_eq!(error.kernel, unwrap!(Waveform::profile().iter().nth(error.index)).0);
            if !core::mem::replace(&mut blamed[error.index], true) {
                defmt::info!("with a weight corrupted: {}", error);
            }
        }
        store(sound);
    }
    for ((name, _), blamed) in Waveform::profile().iter().zip(blamed) {
        assert!(blamed || !name.contains("CONV_2D"), "{} was never blamed", name);
    }
    assert!(blamed.contains(&true));
    assert_eq!(black_box(&mut model).self_test(), Ok(()));
}

fn a_sliding_window_feeds_the_model() {
    let (input, expected): (&[i8; 64], &[i8; 4]) = last_sample!("waveform");
    let (mut model, mut best) = (Waveform::new(), None);
    let mut recent = SlidingWindow::<i8, 64, 24>::new();
    for &sample in [0; 24].iter().chain(input) {
        if let Some(window) = recent.push(sample) {
            let mut input = model.lend_input();
            window.copy_to(input.shaped());
            best = Some(top_k::<4, _>(input.run()));
        }
    }
    defmt::debug!("{} of {} gives {}", Waveform::INPUTS, recent, best);
    assert_eq!(unwrap!(best), top_k::<4, _>(expected));
}

fn a_lent_input_gives_one_event_for_a_lasting_signal() {
    let (samples, expected): (&[i8; 64], &[i8; 4]) = last_sample!("waveform");
    let best = top_k::<1, _>(expected)[0];
    let (mut model, mut shapes) = (Waveform::new(), Detector::<i8, 4, 2>::new(best.score));
    let events = [(); 3].map(|()| {
        block_on(async {
            let mut input = model.lend_input();
            yield_now().await;
            *input.shaped() = *samples;
            shapes.push(input.run_async().await)
        })
    });
    defmt::debug!("{}", shapes);
    assert_eq!(events, [None, Some(best), None]);
}

macro_rules! named {
    ($($test:ident,)*) => { [$((stringify!($test), $test as fn()),)*] };
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let tests = named![
        run_async_lets_other_tasks_run,
        a_dropped_run_async_leaves_the_model_usable,
        the_profile_accounts_for_every_cycle_of_a_wrapping_counter,
        the_self_test_passes,
        weights_lie_in_their_section,
        the_self_test_names_the_kernel_of_a_corrupted_weight,
        a_sliding_window_feeds_the_model,
        a_lent_input_gives_one_event_for_a_lasting_signal,
    ];
    for (name, test) in tests {
        defmt::println!("test {=str}", name);
        // Called through a pointer, so that no two tests' models share one frame of the stack.
        black_box(test)();
    }
    // A failure has ended the program by now.
    defmt::println!("{} passed, 0 failed", tests.len());
    qemu::exit(0)
}
