//! The quantisation of `i8` layers, as the tuned kernels take it.

/// The zero points and the clamp of a convolution.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    /// What the padding holds.
    pub input_zero_point: i8,
    /// Added to each scaled sum.
    pub zero_point: i8,
    /// The least output.
    pub min: i8,
    /// The greatest output.
    pub max: i8,
}

/// An addition as TFLite sets it up: the input of the coarser scale is multiplied by exactly a
/// half, and no multiplier shifts left. Pairs are `[the finer input, the output]`.
#[derive(Clone, Copy, Debug)]
pub struct HalvedSum {
    /// Q0.31, and not negative.
    pub mantissas: [i32; 2],
    /// To the right: at most 31, and for the output at least 1.
    pub shifts: [u8; 2],
    /// Whether the halved input is the left one.
    pub halves_left: bool,
    /// The zero point of the halved input.
    pub halved_zero_point: i8,
    /// The zero point of the finer input, and the levels of the output.
    pub levels: Levels,
}

impl HalvedSum {
    /// Whether the shifts and mantissas are in range.
    #[inline]
    pub const fn is_valid(&self) -> bool {
        let shifts = self.shifts[0] < 32 && matches!(self.shifts[1], 1..32);
        shifts && self.mantissas[0] >= 0 && self.mantissas[1] >= 0
    }

    /// The finer input, then the halved one.
    #[inline(always)]
    pub fn order<T>(&self, left: T, right: T) -> (T, T) {
        if self.halves_left { (right, left) } else { (left, right) }
    }
}
