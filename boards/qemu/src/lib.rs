//! What any firmware needs under QEMU: a log, and an exit status that tells of a failure.

#![no_std]

#[cfg(armv8_1m)]
pub mod armv8_1m;

use cortex_m as _;
use defmt_semihosting as _;
pub use semihosting::process::exit;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    exit(101)
}

#[cortex_m_rt::exception(trampoline = false)]
unsafe fn HardFault() -> ! {
    defmt::error!("hard fault");
    exit(139)
}
