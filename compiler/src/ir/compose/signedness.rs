//! Unsigned tensors run on the signed kernels: taking half the range from both the elements and the
//! zero point changes no real number.

use crate::{
    Result,
    ir::{BinaryOp::Xor, ElementType::*, *},
};

impl ElementType {
    /// The type in which a quantised tensor is computed, and what that adds to each element.
    pub(crate) fn signed(self) -> (Self, i32) {
        match self {
            U8 => (I8, -128),
            U16 => (I16, -32768),
            _ => (self, 0),
        }
    }
}

impl Graph {
    /// From an unsigned type to its [`signed`](ElementType::signed) one, or back. Two flips cancel.
    pub fn flip(&mut self, x: Value, to: ElementType) -> Result<Value> {
        if self.element(x) == to {
            return Ok(x);
        }
        if let Some(tensor) = self.as_constant(x) {
            let mut bytes = tensor.bytes().to_vec();
            bytes.iter_mut().rev().step_by(to.size()).for_each(|highest| *highest ^= 0x80);
            return Ok(self.constant(Tensor::from_bytes(to, tensor.dims(), &bytes)?));
        }
        if let Some(original) = self.unflipped(x).filter(|&it| self.element(it) == to) {
            return Ok(original);
        }
        let flipped = self.binary_with(Xor, x, 1 << (to.bits() - 1))?;
        self.add(Op::Bitcast(to), &[flipped])
    }

    /// What `x` is the [`flip`](Self::flip) of.
    pub fn unflipped(&self, x: Value) -> Option<Value> {
        let (&Op::Bitcast(to), &[flipped]) = (self.op(x), self.operands(x)) else {
            return None;
        };
        let (Op::Binary(Xor), &[original, mask]) = (self.op(flipped), self.operands(flipped))
        else {
            return None;
        };
        let from = self.element(original);
        let is_flip = from != to && from.signed().0 == to.signed().0;
        let highest_bit = Scalar::Int(1 << (to.bits() - 1)).cast(from);
        (is_flip && self.as_scalar(mask)? == highest_bit).then_some(original)
    }
}
