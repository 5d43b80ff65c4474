//! Computing constants at build time, within a bound on the work.

use std::collections::{BTreeSet, HashMap};

use super::{apply, work};
use crate::{ir::*, limits, list::IntoList};

/// Work that is granted however much has gone before. It keeps the total linear in the nodes.
const TRIFLE: u64 = 1 << 10;

/// What finding a node costs, in scalar operations.
const VISIT_WORK: u64 = 16;

/// Enough for any arithmetic on shapes, indices and conditions.
const LITTLE_WORK: u64 = 1 << 14;

/// The value of `value`, if it depends on no input or state and takes little work. Whatever may take
/// more needs a [`Budget`] that lasts for the whole pass.
pub(crate) fn constant(graph: &Graph, value: Value) -> Option<Tensor> {
    Budget(LITTLE_WORK).constant(graph, value)
}

/// The scalar operations that a pass may still spend on work that it can do without.
pub(crate) struct Budget(pub u64);

impl Default for Budget {
    fn default() -> Self {
        Self(limits::TOTAL_FOLDING_WORK)
    }
}

impl Budget {
    /// Takes `work`, or nothing if that is too much.
    pub fn spend(&mut self, work: u64) -> Option<()> {
        self.0 = self.0.max(TRIFLE).checked_sub(work)?;
        Some(())
    }

    /// As the function [`constant`], if this budget allows it too.
    pub fn constant(&mut self, graph: &Graph, value: Value) -> Option<Tensor> {
        if let Some(tensor) = graph.as_constant(value) {
            return Some(tensor.clone());
        }
        let mut known: HashMap<Value, Tensor> = HashMap::new();
        for id in self.pay_for(graph, value)? {
            let node = graph.node(id);
            let results = if is_static_shape(graph, node) {
                let dims = graph.dims(node.operands[0]).iter().copied();
                vec![Tensor::vector(node.types[0].element, dims)]
            } else {
                let operands: Vec<_> = node.operands.iter().map(|x| known[x].clone()).into_list();
                // A run has to report a requirement that fails.
                if matches!(node.op, Op::Require(_)) && operands[1].bytes().contains(&0) {
                    return None;
                }
                apply(&node.op, &operands, &node.types).ok()?
            };
            known.extend(graph.values(id).into_iter().zip(results));
        }
        known.remove(&value)
    }

    /// The nodes that `value` needs. The search is paid for even when it fails.
    fn pay_for(&mut self, graph: &Graph, value: Value) -> Option<BTreeSet<NodeId>> {
        self.0 = self.0.max(TRIFLE);
        let (mut needed, mut pending, mut total) = (BTreeSet::new(), vec![value.node], 0u64);
        while let Some(id) = pending.pop() {
            let node = graph.node(id);
            if !needed.insert(id) || is_static_shape(graph, node) {
                continue;
            }
            self.0 = self.0.checked_sub(VISIT_WORK)?;
            total = total.saturating_add(work(graph, node));
            if node.varies || total > limits::FOLDING_WORK {
                return None;
            }
            pending.extend(node.operands.iter().map(|operand| operand.node));
        }
        self.spend(total)?;
        Some(needed)
    }
}

fn is_static_shape(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Shape(_)) && graph.ty(node.operands[0]).is_static()
}
