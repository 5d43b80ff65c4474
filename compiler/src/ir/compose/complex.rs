//! Arithmetic on complex tensors, whose last axis holds a real and an imaginary part.

use crate::{Result, error::ensure, ir::*};

/// Reshapes and broadcasts through which a real tensor is still seen to be real.
const MOST_MOVES: usize = 6;

impl Graph {
    /// `re + i · im`, of one shape.
    pub fn complex(&mut self, re: Value, im: Value) -> Result<Value> {
        let last = self.rank(re);
        let parts = [self.insert_unit_dims(re, &[last])?, self.insert_unit_dims(im, &[last])?];
        self.concatenate(&parts, last)
    }

    /// As [`complex`](Self::complex), where the same steps made `re` of real parts and `im` of
    /// imaginary ones. If those steps only move elements, they move whole pairs instead.
    pub fn rejoin(&mut self, re: Value, im: Value) -> Result<Value> {
        let (mut op, mut operands) = (self.op(re).clone(), self.operands(re).to_vec());
        let (others, dims) = (self.operands(im).to_vec(), [self.dims(re), &[2]].concat());
        match &mut op {
            // Here the two were parted.
            Op::Slice(_)
                if operands == others
                    && self.op(re) != self.op(im)
                    && self.ty(others[0]).count() == 2 * self.ty(re).count() =>
            {
                return self.reshape(operands[0], &dims);
            }
            op if op != self.op(im) => return self.complex(re, im),
            Op::Reshape(sizes) | Op::Broadcast(sizes) => sizes.push(2),
            Op::Transpose(order) => order.push(order.len()),
            Op::Slice(axes) => axes.push(SliceAxis { start: 0, size: 2, stride: 1 }),
            Op::Pad(axes)
                if self
                    .as_scalar(operands[1])
                    .is_some_and(|it| Some(it) == self.as_scalar(others[1])) =>
            {
                axes.push(PadAxis::default());
            }
            Op::Reverse(_) | Op::Gather { .. } => {}
            _ => return self.complex(re, im),
        }
        operands[0] = self.rejoin(operands[0], others[0])?;
        self.add(op, &operands)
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

    pub fn complex_parts(&mut self, z: Value) -> Result<[Value; 2]> {
        Ok([self.complex_part(z, 0)?, self.complex_part(z, 1)?])
    }

    /// If the imaginary parts of `z` are plainly zero: its real ones, with a last axis of 1.
    pub fn as_real(&mut self, z: Value) -> Option<Value> {
        let mut steps = Vec::new();
        let mut source = z;
        while matches!(self.op(source), Op::Broadcast(_) | Op::Reshape(_))
            && steps.len() < MOST_MOVES
        {
            self.parts_axis(source).ok()?;
            steps.push(source);
            source = self.operands(source)[0];
        }
        let last = self.parts_axis(source).ok()?;
        let is_real = match (self.op(source), self.operands(source)) {
            (Op::Constant(z), _) => (0..z.count() / 2).all(|n| z.get(2 * n + 1).float() == 0.0),
            (Op::Pad(axes), &[_, value]) => {
                axes[last].high > 0 && self.as_scalar(value)?.float() == 0.0
            }
            _ => false,
        };
        is_real.then_some(())?;
        let mut re = self.slice_axis(source, last, 0, 1).ok()?;
        for &step in steps.iter().rev() {
            let dims = [&self.dims(step)[..self.rank(step) - 1], &[1]].concat();
            let is_reshape = matches!(self.op(step), Op::Reshape(_));
            re = if is_reshape { self.reshape(re, &dims) } else { self.broadcast(re, &dims) }
                .ok()?;
        }
        Some(re)
    }

    pub fn conjugate(&mut self, z: Value) -> Result<Value> {
        let signs = self.constant(Tensor::vector(self.element(z), [1, -1]));
        self.binary(BinaryOp::Mul, z, signs)
    }

    /// What `value` is the [`conjugate`](Self::conjugate) of.
    fn as_conjugate(&self, value: Value) -> Option<Value> {
        let (Op::Binary(BinaryOp::Mul), &[z, signs]) = (self.op(value), self.operands(value))
        else {
            return None;
        };
        (*self.as_constant(signs)? == Tensor::vector(self.element(z), [1, -1])).then_some(z)
    }

    /// What `value` is this [part](Self::complex_part) of.
    pub fn as_part(&self, value: Value, part: usize) -> Option<Value> {
        let (Op::Reshape(_), &[slice]) = (self.op(value), self.operands(value)) else {
            return None;
        };
        let (Op::Slice(axes), &[z]) = (self.op(slice), self.operands(slice)) else { return None };
        let is_part = self.dims(z) == [self.dims(value), &[2]].concat()
            && *axes.last()? == SliceAxis { start: part, size: 1, stride: 1 };
        is_part.then_some(z)
    }

    /// `z` with its parts exchanged, which is `i` times its conjugate.
    pub fn swap_parts(&mut self, z: Value) -> Result<Value> {
        self.add(Op::Reverse(vec![self.parts_axis(z)?]), &[z])
    }

    /// `a · b`, which broadcast.
    pub fn complex_product(&mut self, a: Value, b: Value) -> Result<Value> {
        let last = self.parts_axis(b)?;
        for (z, factor) in [(a, b), (b, a)] {
            if self.as_conjugate(factor) == Some(z) {
                let power = self.power(z)?;
                return self.complex_from_real(power);
            } else if let Some(factor) = self.as_real(factor) {
                return self.binary(BinaryOp::Mul, z, factor);
            }
        }
        let swapped = self.swap_parts(a)?;
        self.formula([a, swapped, b], |[a, swapped, b]| {
            let signs = a.constant(Tensor::vector(a.element(), [-1, 1]));
            a * b.slice(last, 0, 1) + swapped * signs * b.slice(last, 1, 1)
        })
    }

    /// `a / b`, which broadcast. `b` is scaled first, so that its square stays in range.
    pub fn complex_quotient(&mut self, a: Value, b: Value) -> Result<Value> {
        if let Some(divisor) = self.as_real(b) {
            return self.binary(BinaryOp::Div, a, divisor);
        }
        let last = self.parts_axis(b)?;
        let inverse = self.formula([b], |[b]| {
            let size = b.unary(UnaryOp::Abs);
            let scaled = b / size.slice(last, 0, 1).max(size.slice(last, 1, 1));
            let products = scaled * b;
            scaled / (products.slice(last, 0, 1) + products.slice(last, 1, 1))
        })?;
        let inverse = self.conjugate(inverse)?;
        self.complex_product(a, inverse)
    }

    /// `re² + im²`, in the form that a spectrum takes into its last pass.
    pub fn power(&mut self, z: Value) -> Result<Value> {
        let last = self.parts_axis(z)?;
        let squares = self.binary(BinaryOp::Mul, z, z)?;
        self.reduce(BinaryOp::Add, squares, &[last])
    }

    pub fn magnitude(&mut self, z: Value) -> Result<Value> {
        self.add(Magnitude { axes: [self.parts_axis(z)?] }.into(), &[z])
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
