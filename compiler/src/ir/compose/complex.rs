//! Arithmetic on complex tensors, whose last axis holds a real and an imaginary part.

use crate::{Result, error::ensure, ir::*};

impl Graph {
    /// `re + i · im`, of one shape.
    pub fn complex(&mut self, re: Value, im: Value) -> Result<Value> {
        let last = self.rank(re);
        let parts = [self.insert_unit_dims(re, &[last])?, self.insert_unit_dims(im, &[last])?];
        self.concatenate(&parts, last)
    }

    /// `re + 0 i`
    pub fn complex_from_real(&mut self, re: Value) -> Result<Value> {
        let last = self.rank(re);
        let re = self.insert_unit_dims(re, &[last])?;
        self.resize_axis(re, last, 2)
    }

    /// Part 0 is the real one, and part 1 the imaginary one.
    pub fn complex_part(&mut self, z: Value, part: usize) -> Result<Value> {
        let last = self.parts_axis(z)?;
        let part = self.slice_axis(z, last, part, 1)?;
        self.remove_unit_dims(part, &[last])
    }

    pub fn conjugate(&mut self, z: Value) -> Result<Value> {
        let signs = self.constant(Tensor::vector(self.element(z), [1, -1]));
        self.binary(BinaryOp::Mul, z, signs)
    }

    /// `z` with its parts exchanged, which is `i` times its conjugate.
    pub fn swap_parts(&mut self, z: Value) -> Result<Value> {
        self.add(Op::Reverse(vec![self.parts_axis(z)?]), &[z])
    }

    /// `a · b`, which broadcast.
    pub fn complex_product(&mut self, a: Value, b: Value) -> Result<Value> {
        let last = self.parts_axis(b)?;
        let swapped = self.swap_parts(a)?;
        self.formula([a, swapped, b], |[a, swapped, b]| {
            let signs = a.constant(Tensor::vector(a.element(), [-1, 1]));
            a * b.slice(last, 0, 1) + swapped * signs * b.slice(last, 1, 1)
        })
    }

    /// `re² + im²`, in the form that a spectrum takes into its last pass.
    pub fn power(&mut self, z: Value) -> Result<Value> {
        let last = self.parts_axis(z)?;
        let squares = self.binary(BinaryOp::Mul, z, z)?;
        self.reduce(BinaryOp::Add, squares, &[last])
    }

    /// The root of the [`power`](Self::power), so infinite where that is.
    pub fn magnitude(&mut self, z: Value) -> Result<Value> {
        let power = self.power(z)?;
        self.unary(UnaryOp::Sqrt, power)
    }

    /// The last axis of `z`, which must be complex.
    pub fn parts_axis(&self, z: Value) -> Result<usize> {
        let is_complex = self.element(z).is_float() && self.dims(z).last() == Some(&2);
        ensure!(
            is_complex,
            "{} is not complex: that takes floats with a last axis of 2",
            self.ty(z)
        );
        Ok(self.rank(z) - 1)
    }
}
