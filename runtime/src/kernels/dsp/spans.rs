//! The inner loop of a dense layer that is mostly zero.

use microfuse_contract::kernels::spans::CHUNK;

use crate::kernels::portable::{Float, Products};

/// Multiplies and adds apart, which is quicker than the instruction for both that rustc chooses.
pub struct SpanProducts;

impl Products<Float> for SpanProducts {
    #[inline(always)]
    fn add(_: &Float, sum: f32, x: &[[f32; CHUNK]], w: &[[f32; CHUNK]]) -> f32 {
        let (mut bits, chunks) = (sum.to_bits(), x.len().min(w.len()));
        if chunks == 0 {
            return sum;
        }
        // SAFETY: it reads as many chunks as both slices have, and changes only what it declares.
        unsafe {
            core::arch::asm!(
                "vmov s8, {bits}
            2:  vldm {x}!, {{s0-s3}}
                vldm {w}!, {{s4-s7}}
                vmul.f32 s0, s0, s4
                vmul.f32 s1, s1, s5
                vadd.f32 s8, s8, s0
                vmul.f32 s2, s2, s6
                vadd.f32 s8, s8, s1
                vmul.f32 s3, s3, s7
                vadd.f32 s8, s8, s2
                subs {chunks}, #1
                vadd.f32 s8, s8, s3
                bne 2b
                vmov {bits}, s8",
                bits = inout(reg) bits,
                chunks = inout(reg) chunks => _,
                x = inout(reg) x.as_ptr() => _,
                w = inout(reg) w.as_ptr() => _,
                out("s0") _, out("s1") _, out("s2") _, out("s3") _, out("s4") _,
                out("s5") _, out("s6") _, out("s7") _, out("s8") _,
                options(pure, readonly, nostack),
            );
        }
        f32::from_bits(bits)
    }
}
