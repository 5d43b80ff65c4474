//! Tensors without elements, which later stages need never compute or read.

use super::Rewriter;
use crate::{ir::*, list::IntoList};

fn is_empty(r: &Rewriter, value: Value) -> bool {
    r.dims(value).contains(&0)
}

fn empty_like(r: &mut Rewriter, value: Value) -> Option<Value> {
    r.constant(Tensor::from_bytes(r.element(value), r.dims(value), &[]).ok()?)
}

/// A result without elements → a constant.
pub(super) fn empty_result(r: &mut Rewriter, value: Value) -> Option<Value> {
    if r.node(value.node).types.len() != 1 || !is_empty(r, value) {
        return None;
    }
    empty_like(r, value)
}

/// An operation that reads an empty tensor → what it gives without reading.
pub(super) fn empty_operand(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    r.find_operand(value, |x| is_empty(r, x))?;
    let (op, mut operands) = (r.op(value).clone(), r.operands(value).to_vec());
    let ty = r.ty(value).clone();
    let result = match op {
        Op::Concatenate(_) => {
            operands.retain(|&x| !is_empty(r, x));
            r.emit(op, &operands)?
        }
        Op::Scatter(_) | Op::DynamicUpdateSlice => operands[0],
        Op::Pad(_) => r.broadcast(operands[1], ty.dims())?,
        Op::Conv(_) => r.broadcast(operands[2], ty.dims())?,
        Op::Dot(_) => r.fill(&ty, 0)?,
        Op::Reduce { op, .. } => r.fill(&ty, op.identity(ty.element)?)?,
        Op::ReduceWindow { op, .. } => r.fill(&ty, op.step(ty.element).0.identity(ty.element)?)?,
        Op::Fold { .. } => {
            let initial = operands[operands.len() / 2..].iter();
            return initial.map(|&x| r.broadcast(x, ty.dims())).into_list();
        }
        _ => {
            r.find_operand(value, |x| is_empty(r, x) && !r.is_constant(x))?;
            for operand in &mut operands {
                if is_empty(r, *operand) {
                    *operand = empty_like(r, *operand)?;
                }
            }
            return r.emit_all(op, &operands);
        }
    };
    Some(vec![result])
}
