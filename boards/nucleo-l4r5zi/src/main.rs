//! Checks the model on the chip, reads ten handwritten digits, and logs each kernel's cycles.
//!
//! The core stays at the 4 MHz that it boots with, where flash has no wait states.

#![no_std]
#![no_main]

use app::Digits;
use cortex_m::peripheral::{DWT, Peripherals};
use static_cell::ConstStaticCell;
use {defmt_rtt as _, panic_probe as _};

static MODEL: ConstStaticCell<Digits> = ConstStaticCell::new(Digits::new());

#[cortex_m_rt::entry]
fn main() -> ! {
    let model = MODEL.take();
    defmt::unwrap!(model.self_test());
    app::read_pictures(model);

    let mut core = defmt::unwrap!(Peripherals::take());
    core.DCB.enable_trace();
    core.DWT.enable_cycle_counter();
    let mut profile = Digits::profile();
    let mut input = model.lend_input();
    *input.shaped() = [[0; 8]; 8];
    input.run_profiled(&mut profile, DWT::cycle_count);
    for (kernel, cycles) in profile.iter() {
        defmt::info!("{} cycles in {=str}", cycles, kernel);
    }
    loop {
        cortex_m::asm::nop();
    }
}
