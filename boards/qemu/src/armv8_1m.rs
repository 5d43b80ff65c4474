//! Start-up code for Cortex-M55 and M85 that `cortex-m-rt` leaves to the firmware.

use cortex_m::{Peripherals, asm};

/// The bit of CCR that turns on the loop and branch cache. Without it, a low-overhead loop executes
/// its closing branch on every trip.
const CCR_LOB: u32 = 1 << 19;
/// The bit of CCR that turns on the M85's branch prediction.
const CCR_BP: u32 = 1 << 18;

/// Turns on the caches, all of which are off after reset.
pub fn enable_caches(core: &mut Peripherals) {
    // SAFETY: these bits change only how fast code runs.
    unsafe { core.SCB.ccr.modify(|ccr| ccr | CCR_LOB | CCR_BP) };
    asm::dsb();
    asm::isb();
    core.SCB.enable_icache();
    core.SCB.enable_dcache(&mut core.CPUID);
}

// For a soft-float target, grants full access to CP10 and CP11 in CPACR. `main` would be too late,
// since rustc may use Helium in any function's first instruction. `cortex-m-rt` calls this before it
// sets up RAM, which is safe because it touches only r0, r1 and that register.
#[cfg(microfuse_coprocessor_on)]
core::arch::global_asm!(
    ".section .text.__pre_init",
    ".global __pre_init",
    ".thumb_func",
    "__pre_init:",
    "ldr r0, =0xE000ED88",
    "ldr r1, [r0]",
    "orr r1, r1, #(0xF << 20)",
    "str r1, [r0]",
    "dsb",
    "isb",
    "bx lr",
);
