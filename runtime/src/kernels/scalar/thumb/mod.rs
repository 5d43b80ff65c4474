//! The inner loops in Armv6-M assembly, with a few shorter sequences for cores that have Thumb-2.
//!
//! Only `mov`, `add` and `cmp` reach the upper registers, which is enough for running sums and
//! limits. No access is ever unaligned.

/// Saves what the calling convention asks for, and leaves the job's address on top of the stack.
macro_rules! enter {
    () => {
        "push {{r4-r7, lr}}
        mov r4, r8
        mov r5, r9
        mov r6, r10
        mov r7, r11
        push {{r0, r4-r7}}"
    };
}

macro_rules! leave {
    () => {
        "pop {{r0, r4-r7}}
        mov r8, r4
        mov r9, r5
        mov r10, r6
        mov r11, r7
        pop {{r4-r7, pc}}"
    };
}

mod depthwise;
mod fft;
mod finish;
mod gemm;

const THUMB2: bool = !cfg!(microfuse_target = "armv6m");

pub(super) use depthwise::depthwise_s8_1x4;
pub use fft::NarrowPasses;
pub(super) use finish::finish;
pub(super) use gemm::{gemm_u8_1xn, gemm_u8_2x4, spread};
