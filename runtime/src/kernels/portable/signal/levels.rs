//! The level of a frame, and the energy in each band of its spectrum.

use core::{hint::black_box, marker::PhantomData, ops::Range};

use super::Pair;
use crate::kernels::{Checked, Kernel, Scratch, regions::keep_rolled};

/// The bits by which a frame can be shifted left.
pub struct Headroom<P>(PhantomData<P>);

impl<P: Pair> Headroom<P> {
    /// The frame is the whole input.
    pub const fn new() -> Checked<Self> {
        Checked::new(Self(PhantomData), Scratch::NONE)
    }
}

impl<P: Pair> Kernel for Headroom<P> {
    type Reads<'a> = &'a [i16];
    type Write<'a> = &'a mut [i32];

    #[inline]
    fn run(&self, x: &[i16], y: &mut [i32], _: &mut [u32], _: Range<usize>) {
        // A length that the optimiser knew would be unrolled, for much flash and little speed.
        let x = black_box(x);
        let (blocks, mut rest) = x.as_chunks::<16>();
        let mut bits = 0;
        for block in blocks {
            keep_rolled();
            for pair in block.as_chunks().0 {
                bits = P::load(pair).or_magnitudes(bits);
            }
        }
        // This has the leading bit of the peak, unless the frame has −32768. The magnitude of that
        // wraps and restarts the search, so then the order of the samples matters.
        let mut peak = (bits | bits >> 16) as i16;
        if peak < 0 {
            (peak, rest) = (0, x);
        }
        for &x in rest {
            keep_rolled();
            peak = if x > peak { x } else { (-i32::from(x)).max(peak.into()) as i16 };
        }
        if let [y] = y {
            *y = if peak > 0 { peak.leading_zeros() as i32 - 1 } else { 0 };
        }
    }
}

/// Sums under overlapping triangles, two of which share each band of the input.
pub struct FilterBank {
    widths: &'static [u32],
    /// What an element of band `b` gives to channel `b − 1`, and to channel `b`.
    weights: &'static [[u16; 2]],
}

impl FilterBank {
    /// `widths` has the elements in each band, and each element has two `weights`.
    #[inline]
    pub const fn new(widths: &'static [u32], weights: &'static [u16]) -> Checked<Self> {
        Checked::new(Self { widths, weights: weights.as_chunks().0 }, Scratch::NONE)
    }
}

impl Kernel for FilterBank {
    type Reads<'a> = &'a [u32];
    type Write<'a> = &'a mut [u64];

    #[inline]
    fn run(&self, mut x: &[u32], y: &mut [u64], _: &mut [u32], _: Range<usize>) {
        let (mut weights, mut sums) = (self.weights, [0_u64; 2]);
        // Hidden from the optimiser, so that a few bands are not unrolled.
        for (band, &width) in black_box(self.widths).iter().enumerate() {
            keep_rolled();
            let Some((energies, later_x)) = x.split_at_checked(width as usize) else { return };
            let Some((own, later)) = weights.split_at_checked(width as usize) else { return };
            (x, weights, sums) = (later_x, later, [sums[1], 0]);
            for (&energy, &[falling, rising]) in energies.iter().zip(own) {
                keep_rolled();
                sums[0] = sums[0].wrapping_add(product(energy, falling));
                sums[1] = sums[1].wrapping_add(product(energy, rising));
            }
            if let Some(y) = y.get_mut(band.wrapping_sub(1)) {
                *y = sums[0];
            }
        }
    }
}

#[inline(always)]
fn product(x: u32, weight: u16) -> u64 {
    // Armv6-M would call a routine that multiplies all 64 bits.
    if cfg!(microfuse_target = "armv6m") {
        let [low, high] = [(x & 0xffff) * u32::from(weight), (x >> 16) * u32::from(weight)];
        u64::from(low) + (u64::from(high) << 16)
    } else {
        u64::from(x) * u64::from(weight)
    }
}
