//! Checks each kernel on the chip against what the compiler's evaluator computed at build time.
//!
//! A streamed tensor never exists whole, so each kernel's output is compared by a weighted sum that
//! does not depend on how its rows were grouped. The compiler's `self_test` module must agree.

use core::{fmt, hint::black_box, ops::Range};

use crate::{
    arena::Arena,
    call::Span,
    info::ElementType,
    stepwise::{Cursor, Instruction, Slice},
};

/// The first kernel whose weights or output were not the expected ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct SelfTestError {
    /// Its position among the model's kernels.
    pub index: usize,
    /// The model's operators that it computes.
    pub kernel: &'static str,
}

impl fmt::Display for SelfTestError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "kernel {} ({}) has wrong weights, or gave a wrong result",
            self.index, self.kernel
        )
    }
}

impl core::error::Error for SelfTestError {}

/// A stream of bytes that is the same on every target.
pub struct Noise(pub u32);

impl Noise {
    /// The next byte.
    pub fn byte(&mut self) -> u8 {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (self.0 >> 24) as u8
    }
}

/// What one kernel's output must add up to, over a whole run.
#[allow(missing_docs)]
pub struct Check {
    pub output: Span,
    pub element: ElementType,
    /// Rows in all. An output that accumulates over them is added up after the last.
    pub rows: usize,
    pub expected: Expected,
}

/// A weighted sum of a tensor.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Expected {
    /// Of its bytes, wrapping.
    Exact(u32),
    /// Of its finite values, where float arithmetic has had a part.
    Near { sum: f32, tolerance: f32 },
}

#[derive(Clone, Copy, Default)]
struct Sum {
    exact: u32,
    near: f32,
}

impl Check {
    fn add(&self, sum: &mut Sum, arena: &[u8], step: usize, rows: &Range<usize>) {
        if self.output.pitch == 0 && rows.end < self.rows {
            return;
        }
        let bytes = arena.get(self.output.at(step, rows)).unwrap_or_default();
        let first = rows.start.wrapping_mul(self.output.pitch);
        sum.exact = sum.exact.wrapping_add(byte_sum(first, bytes));
        if let Expected::Near { .. } = self.expected {
            let size = self.element.size().max(1);
            for (position, element) in (first / size..usize::MAX).zip(bytes.chunks_exact(size)) {
                let value = value(self.element, element);
                sum.near += if value.is_finite() { value * (1 + position % 7) as f32 } else { 0.0 };
            }
        }
    }

    fn holds(&self, found: Sum) -> bool {
        match self.expected {
            Expected::Exact(sum) => found.exact == sum,
            Expected::Near { sum, tolerance } => (found.near - sum).abs() <= tolerance,
        }
    }
}

/// The sum of `bytes`, which start at position `first` of their tensor, each with an odd weight.
fn byte_sum(first: usize, bytes: &[u8]) -> u32 {
    (first..usize::MAX).zip(bytes).fold(0, |sum, (position, &byte)| {
        let weight = (position as u32).wrapping_mul(0x9e37_79b2) | 1;
        sum.wrapping_add(weight.wrapping_mul(byte.into()))
    })
}

fn value(element: ElementType, bytes: &[u8]) -> f32 {
    let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    match element {
        ElementType::F32 => f32::from_bits(bits as u32),
        ElementType::F64 => f64::from_bits(bits) as f32,
        ElementType::I8 => (bits as i8).into(),
        ElementType::I16 => (bits as i16).into(),
        ElementType::I32 => bits as i32 as f32,
        ElementType::I64 => bits as i64 as f32,
        _ => bits as f32,
    }
}

/// An array of weights, the first kernel that reads it, and what its bytes add up to.
#[allow(missing_docs)]
pub struct Stored {
    pub kernel: usize,
    pub bytes: &'static [u8],
    pub sum: u32,
}

/// Comes before any kernel runs, so that spoilt weights are blamed on the kernel that owns them.
pub fn check_weights(arrays: &[Stored], names: &[&'static str]) -> Result<(), SelfTestError> {
    // The optimiser knows what the bytes should be, and must not add them up itself.
    let differs = |array: &&Stored| byte_sum(0, black_box(array.bytes)) != array.sum;
    arrays.iter().find(differs).map_or(Ok(()), |array| Err(blame(array.kernel, names)))
}

fn blame(index: usize, names: &[&'static str]) -> SelfTestError {
    SelfTestError { index, kernel: names.get(index).copied().unwrap_or_default() }
}

/// Runs `schedule` on the inputs that are in `arena`, and compares every kernel that has a check.
pub fn self_test<const BYTES: usize, const KERNELS: usize>(
    schedule: &[Instruction<BYTES>],
    arena: &mut Arena<BYTES>,
    names: &[&'static str; KERNELS],
    checks: &[Option<Check>; KERNELS],
) -> Result<(), SelfTestError> {
    check_slices(schedule, arena, names, checks, |_, _| {})
}

/// As [`self_test`], where each slice ends with `feed`.
pub(crate) fn check_slices<const BYTES: usize, const KERNELS: usize>(
    schedule: &[Instruction<BYTES>],
    arena: &mut Arena<BYTES>,
    names: &[&'static str; KERNELS],
    checks: &[Option<Check>; KERNELS],
    mut feed: impl FnMut(&mut Arena<BYTES>, &Slice),
) -> Result<(), SelfTestError> {
    let (mut cursor, mut sums) = (Cursor::default(), [Sum::default(); KERNELS]);
    while let Some(slice) = cursor.advance(schedule, arena) {
        feed(arena, &slice);
        if let Some((kernel, rows)) = slice.work
            && let (Some(Some(check)), Some(sum)) = (checks.get(kernel), sums.get_mut(kernel))
        {
            check.add(sum, arena.bytes(), slice.step, &rows);
        }
    }
    let differs = |(check, &sum): (&Option<Check>, &Sum)| {
        check.as_ref().is_some_and(|check| !check.holds(sum))
    };
    match checks.iter().zip(&sums).position(differs) {
        Some(index) => Err(blame(index, names)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::Band;

    /// Two kernels that each write the `f32` 1.0, the second being checked against `expected`.
    fn outcome(expected: Expected) -> Result<(), usize> {
        let band = Band { lead: 0, height: 1, rows: 1 };
        let run = |arena: &mut Arena<8>, _, _| arena.fill(0..4, &1f32.to_le_bytes());
        let schedule = [0, 1].map(|kernel| Instruction::Call { kernel, run, band, slice: 1 });
        let output = Span { origin: 0, drift: 0, pitch: 4, low: 0, high: 4, bytes: 4 };
        let right = Expected::Exact(byte_sum(0, &1f32.to_le_bytes()));
        let checks = [right, expected]
            .map(|expected| Some(Check { output, element: ElementType::F32, rows: 1, expected }));
        self_test(&schedule, &mut { Arena::ZERO }, &["first", "second"], &checks)
            .map_err(|error| error.index)
    }

    #[test]
    fn a_wrong_output_names_its_kernel() {
        let near = |sum| Expected::Near { sum, tolerance: 0.01 };
        assert_eq!(
            [near(1.005), near(1.02), Expected::Exact(0)].map(outcome),
            [Ok(()), Err(1), Err(1)]
        );
    }
}
