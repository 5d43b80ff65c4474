//! Computes at build time what depends on constants alone, unless that costs flash.

use super::Rewriter;
use crate::{canonicalise::facts::Fixed, eval, ir::*, limits, list::IntoList};

/// A result of this many bytes takes less flash than the loop that would compute it.
const TINY_BYTES: usize = 32;

/// A constant may be converted to a larger type up to this many bytes. Scales and biases are below
/// it; weights above it stay narrow, and are widened as they are read.
const WIDENED_BYTES: usize = 4096;

/// An operation on constants → its result, if that is no larger than they are.
pub(super) fn fold_constants(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let bytes: usize = r.node(value.node).types.iter().map(Type::bytes).sum();
    if bytes > allowance(r, value) {
        return None;
    }
    // An operand that something else reads stays, so the result is one more copy in flash.
    let freed = r.operands(value).iter().filter(|&&x| r.has_one_reader(x));
    let freed: usize = freed.filter_map(|&x| r.facts(x).fixed).map(|fixed| fixed.stored).sum();
    let growth = bytes.saturating_sub(freed.max(TINY_BYTES));
    let spare = r.spare_bytes().checked_sub(growth)?;
    let tensors = match r.operands_are_constants(value) {
        true => apply_to_constants(r, value.node)?,
        false => {
            r.values(value.node).into_iter().map(|x| r.evaluate(x)).into_list::<Option<_>>()?
        }
    };
    *r.spare_bytes() = spare.min(*r.spare_bytes());
    tensors.into_iter().map(|tensor| r.constant(tensor)).into_list()
}

fn apply_to_constants(r: &mut Rewriter, id: NodeId) -> Option<Vec<Tensor>> {
    let (op, work) = (&r.node(id).op, eval::work(r, r.node(id)));
    // These take time in proportion to the weights, as reading the model did.
    let is_linear = op.is_elementwise()
        || matches!(op, Op::Transpose(_) | Op::Reverse(_) | Op::Slice(_) | Op::Concatenate(_));
    if !is_linear && work > limits::FOLDING_WORK {
        return None;
    }
    r.spend(work)?;
    let node = r.node(id);
    let operands = node.operands.iter().map(|&x| r.as_constant(x).cloned());
    eval::apply(&node.op, &operands.into_list::<Option<Vec<_>>>()?, &node.types).ok()
}

/// The bytes that the results of `value`'s node may take as constants.
fn allowance(r: &Rewriter, value: Value) -> usize {
    let mut operands = r.operands(value).to_vec();
    operands.sort_unstable();
    operands.dedup();
    let stays_wide = r.element(value).size() > 1;
    let credit = |fixed: Fixed| match fixed.widens && stays_wide {
        // Or else large weights would be widened after all, a slice at a time.
        true => fixed.stored.min(WIDENED_BYTES),
        false => fixed.stored,
    };
    let fixed = operands.iter().filter_map(|&x| r.facts(x).fixed);
    let stored: usize = fixed.map(credit).sum();
    let is_whole = |x| r.is_constant(x) && r.ty(x).count() == r.ty(value).count();
    let converts = r.op(value).is_elementwise() && r.find_operand(value, is_whole).is_some();
    stored.max(if converts { WIDENED_BYTES } else { TINY_BYTES })
}

#[cfg(test)]
mod tests {
    use crate::{canonicalise, eval, ir::*, limits};

    #[test]
    fn a_constant_that_keeps_doubling_is_left_to_run_time() {
        let mut graph = Graph::default();
        let mut table = graph.constant(Tensor::vector(ElementType::I64, [1, 2]));
        for _ in 0..16 {
            let negated = graph.unary(UnaryOp::Neg, table).unwrap();
            table = graph.concatenate(&[table, negated], 0).unwrap();
        }
        graph.results = vec![table];
        let folded = canonicalise::run(&graph).unwrap();
        assert!(folded.constant_bytes() <= limits::FREE_FOLDED_BYTES);
        assert!(eval::call(&folded, &[]).unwrap() == eval::call(&graph, &[]).unwrap());
    }

    #[test]
    fn a_vast_filter_of_one_number_is_not_stored() {
        let mut graph = Graph::default();
        let x = graph.parameter(Type::new(ElementType::F32, [1, 500])).unwrap();
        let [weights, bias] =
            [&[500, 500][..], &[500]].map(|dims| graph.fill(ElementType::F32, dims, 0.5).unwrap());
        graph.results = vec![graph.dense(x, weights, bias, 0).unwrap()];
        assert!(canonicalise::run(&graph).unwrap().constant_bytes() <= limits::FREE_FOLDED_BYTES);
    }
}
