//! Maximum and mean pooling of `i8`.

use core::ops::Range;

use microfuse_contract::kernels::portable as contract;

use super::walk::{Window, windows};
use crate::kernels::{Checked, Kernel, Shape, fulfil};

/// Channels that share one walk over a window.
const LANES: usize = 16;

/// The `MEAN`, or else the maximum, of the cells of each window that lie inside the input.
pub struct Pooling<const MEAN: bool> {
    shape: Shape,
    min: i8,
    max: i8,
}

impl<const MEAN: bool> Pooling<MEAN> {
    /// Results are clamped to `min..=max`.
    pub const fn new(shape: Shape, min: i8, max: i8) -> Checked<Self> {
        let scratch = fulfil::<u8>(contract::pooling(&shape), &[]);
        Checked::new(Self { shape, min, max }, scratch)
    }

    fn pixel(&self, window: &Window<i8>, output: &mut [i8]) -> Option<()> {
        for block in 0..output.len().div_ceil(LANES) {
            let output = output.get_mut(block * LANES..)?;
            let (mut lanes, mut cells) = ([if MEAN { 0 } else { -128 }; LANES], 0);
            let totals = lanes.get_mut(..output.len().min(LANES))?;
            window.taps(|_, pixel| {
                cells += 1;
                for (total, &x) in totals.iter_mut().zip(pixel.get(block * LANES..)?) {
                    let x = x as i32;
                    *total = if MEAN { *total + x } else { x.max(*total) };
                }
                Some(())
            })?;
            for (y, &total) in output.iter_mut().zip(&*totals) {
                let value = if MEAN { mean(total, cells)? } else { total };
                *y = (value as i8).max(self.min).min(self.max);
            }
        }
        Some(())
    }
}

/// Ties go away from zero.
#[inline(always)]
fn mean(sum: i32, cells: u32) -> Option<i32> {
    let magnitude = (sum.unsigned_abs() + cells / 2).checked_div(cells)? as i32;
    Some(if sum < 0 { -magnitude } else { magnitude })
}

impl<const MEAN: bool> Kernel for Pooling<MEAN> {
    type Reads<'a> = &'a [i8];
    type Write<'a> = &'a mut [i8];

    #[inline(never)]
    fn run(&self, input: &[i8], output: &mut [i8], _: &mut [u32], rows: Range<usize>) {
        windows(&self.shape, input, output, rows, |window, pixel| self.pixel(window, pixel));
    }
}
