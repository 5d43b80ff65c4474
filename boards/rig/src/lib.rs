//! The part of the case harness that runs beside a model, on the host or under QEMU.
//!
//! It reads `in.bin` and writes `out.bin`, both made of little-endian words and raw tensors:
//!
//! | File | For the program | For each case |
//! | --- | --- | --- |
//! | `in.bin` | 1 if interrupts are to fire | its index, its count of samples, each sample's inputs |
//! | `out.bin` | | each sample's outputs, then the four words of `Observations` |
//!
//! Nothing here can panic in an optimised build, so a program that links the panic handler owes
//! that to its models.

#![cfg_attr(target_os = "none", no_std)]

mod guard;
#[doc(hidden)]
#[cfg_attr(all(target_os = "none", target_arch = "arm"), path = "platform/cortex_m.rs")]
#[cfg_attr(all(target_os = "none", target_arch = "riscv32"), path = "platform/riscv.rs")]
#[cfg_attr(not(target_os = "none"), path = "platform/host.rs")]
pub mod platform;
mod transfer;

#[cfg(target_os = "none")]
pub use semihosting as std;
use std::process::exit;

use bytemuck::{NoUninit, Pod};
pub use guard::{Guarded, scramble};
use transfer::File;

/// The exit status when a file is missing or short.
const BAD_FILE: i32 = 2;

/// What a case did besides computing its outputs.
#[derive(Default)]
struct Observations {
    stack_bytes: u32,
    interrupts: u32,
    guard_overwritten: bool,
    registers_clobbered: bool,
}

/// Feeds one case after another with samples, and records what comes of them.
pub struct Rig {
    input: File,
    output: File,
    samples_left: u32,
    seen: Observations,
}

impl Rig {
    /// Runs those of `cases` that `in.bin` asks for, and exits.
    pub fn serve(cases: &[fn(&mut Rig)]) -> ! {
        let Some((input, output)) = transfer::open() else { exit(BAD_FILE) };
        let mut rig = Rig { input, output, samples_left: 0, seen: Observations::default() };
        if rig.word() == 1 {
            platform::start_interrupts();
        }
        while let Some(case) = cases.get(rig.word() as usize) {
            rig.samples_left = rig.word();
            case(&mut rig);
        }
        exit(0)
    }

    /// A seed for the next sample's garbage, or `None` after the last sample.
    pub fn next_sample(&mut self) -> Option<u32> {
        self.samples_left = self.samples_left.checked_sub(1)?;
        Some(self.samples_left.wrapping_add(1).wrapping_mul(0x9E37_79B9))
    }

    /// Fills `tensor` with the next input.
    #[inline(never)]
    pub fn read<T: Pod>(&mut self, tensor: &mut [T]) {
        let Ok(bytes) = bytemuck::try_cast_slice_mut(tensor) else { exit(BAD_FILE) };
        if !transfer::read(&mut self.input, bytes) {
            exit(BAD_FILE)
        }
    }

    /// Records `tensor` as the next output.
    #[inline(never)]
    pub fn write<T: NoUninit>(&mut self, tensor: &[T]) {
        let Ok(bytes) = bytemuck::try_cast_slice(tensor) else { exit(BAD_FILE) };
        if !transfer::write(&mut self.output, bytes) {
            exit(BAD_FILE)
        }
    }

    /// Calls `run`, and notes its use of the stack and of callee-saved registers.
    pub fn observe<R>(&mut self, run: impl FnOnce() -> R) -> R {
        let (mut run, mut result) = (Some(run), None);
        platform::observe(&mut || result = run.take().map(|run| run()), &mut self.seen);
        result.unwrap_or_else(|| exit(BAD_FILE))
    }

    /// Ends a case.
    #[inline(never)]
    pub fn finish(&mut self, guards_intact: bool) {
        self.seen.guard_overwritten = !guards_intact;
        let seen = core::mem::take(&mut self.seen);
        self.write(&[
            seen.stack_bytes,
            seen.interrupts,
            seen.guard_overwritten.into(),
            seen.registers_clobbered.into(),
        ]);
    }

    fn word(&mut self) -> u32 {
        let mut word = [0];
        self.read(&mut word);
        word[0]
    }
}

/// Defines a panic handler that prints the message and exits with status 101.
#[macro_export]
macro_rules! report_panics {
    () => {
        #[cfg(target_os = "none")]
        #[panic_handler]
        fn panic(info: &core::panic::PanicInfo) -> ! {
            $crate::std::eprintln!("{info}");
            $crate::std::process::exit(101)
        }
    };
}

/// Defines a panic handler that cannot be linked, so that nothing which can panic can be either.
#[macro_export]
macro_rules! forbid_panics {
    () => {
        #[panic_handler]
        fn panic(_: &core::panic::PanicInfo) -> ! {
            unsafe extern "C" {
                safe fn the_firmware_can_panic() -> !;
            }
            the_firmware_can_panic()
        }
    };
}
