//! The inner loop of a dense layer that is mostly zero.

use microfuse_contract::kernels::spans::CHUNK;

use crate::kernels::portable::{Float, Products};

/// A chunk of floats at a time.
pub struct SpanProducts;

impl Products<Float> for SpanProducts {
    #[inline(always)]
    fn add(_: &Float, sum: f32, x: &[[f32; CHUNK]], w: &[[f32; CHUNK]]) -> f32 {
        let total: u32;
        // SAFETY: it reads as many chunks as both slices have, and changes only what it declares.
        unsafe {
            core::arch::asm!(
                ".cpu cortex-m55
                vmov.i32 q0, #0
                wls lr, {chunks}, 3f
            2:  vldrw.32 q1, [{x}], #16
                vldrw.32 q2, [{w}], #16
                vfma.f32 q0, q1, q2
                le lr, 2b
            3:  vadd.f32 s0, s0, s1
                vadd.f32 s2, s2, s3
                vadd.f32 s0, s0, s2
                vmov {chunks}, s0",
                chunks = inout(reg) x.len().min(w.len()) => total,
                x = inout(reg) x.as_ptr() => _,
                w = inout(reg) w.as_ptr() => _,
                out("lr") _,
                out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _,
                options(pure, readonly, nostack),
            );
        }
        sum + f32::from_bits(total)
    }
}
