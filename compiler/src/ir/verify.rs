//! Checks what [`Graph::add`] cannot: the graph as a whole, and the graphs nested in it.

use super::{Class, Graph, Op};
use crate::{Result, error::ensure, limits};

impl Graph {
    /// Finds the first broken invariant.
    pub fn verify(&self) -> Result<()> {
        self.verify_at(0)
    }

    /// [`verify`](Self::verify), for a graph that only a fault in `pass` can have broken.
    pub fn verify_after(&self, pass: &str) -> Result<()> {
        self.verify().map_err(|error| {
            error.at(format_args!("the {pass} pass broke the graph")).help("please report this bug")
        })
    }

    fn verify_at(&self, depth: usize) -> Result<()> {
        let limit = limits::NESTING;
        ensure!(depth <= limit, "graphs are nested deeper than the limit of {limit}");
        ensure!(depth == 0 || self.states().is_empty(), "a nested graph has state");
        self.verify_interface()?;
        for (id, node) in self.nodes() {
            let place = format_args!("node {} ({})", id.index(), node.op.name());
            ensure!(
                node.operands.iter().all(|operand| operand.node < id),
                "{place} comes before one of its operands"
            );
            ensure!(
                self.infer(&node.op, &node.operands)? == node.types,
                "{place} has a wrong type"
            );
            if let Op::Fusion(body) = &node.op {
                let nests = |op: &Op| op.class() == Class::Control || matches!(op, Op::Map(_));
                ensure!(
                    !body.nodes().any(|(_, inner)| nests(&inner.op)),
                    "{place} is not one loop nest"
                );
            }
            node.op.subgraphs().iter().try_for_each(|nested| nested.verify_at(depth + 1))?;
        }
        Ok(())
    }

    fn verify_interface(&self) -> Result<()> {
        ensure!(self.roots().all(|root| self.contains(root)), "a result is not in the graph");
        ensure!(
            self.types(self.states()) == self.types(&self.next_states),
            "each state needs one next value, of its own type"
        );
        for (ports, values) in [(&self.inputs, self.parameters()), (&self.outputs, &self.results)] {
            ensure!(
                ports.is_empty() || ports.len() == values.len(),
                "there are {} names for {} inputs or outputs",
                ports.len(),
                values.len()
            );
        }
        Ok(())
    }
}
