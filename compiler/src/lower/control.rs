//! Loops and cases: one job that directs regions of its own.

use std::sync::Arc;

use super::{builder::Builder, *};
use crate::{
    Result,
    list::{IntoList, MapEach},
};

impl Builder<'_> {
    pub fn repeat(&mut self, node: &Node, spec: &Loop, operands: &[View]) -> Result<Vec<View>> {
        let counter = self.buffer(&Type::new(ElementType::I32, []));
        let (initial, fixed) = operands.split_at(spec.carried);
        let carried: Vec<_> = initial.iter().map(|&view| self.duplicate(view)).into_list();
        let parameters = [&[counter], &carried[..], fixed].concat();
        let condition = match &spec.condition {
            Some(graph) => Some(self.region(graph, &parameters, None)?),
            None => None,
        };
        let body = self.region(&spec.body, &parameters, Some(&carried))?;
        let work = Work::Loop { limit: spec.limit, condition, body };
        self.direct(node, work, &parameters[1..], &parameters[..=spec.carried]);
        Ok(carried)
    }

    pub fn case(
        &mut self,
        node: &Node,
        branches: &[Arc<Graph>],
        operands: &[View],
    ) -> Result<Vec<View>> {
        let results: Vec<_> = node.types.iter().map(|ty| self.buffer(ty)).into_list();
        let branches =
            branches.iter().map(|branch| self.region(branch, &operands[1..], Some(&results)));
        let work = Work::Case(branches.into_list::<Result<_>>()?);
        self.direct(node, work, operands, &results);
        Ok(results)
    }

    /// Lowers `graph` as a region of its own, which leaves its results in `targets` if there are any.
    fn region(
        &mut self,
        graph: &Arc<Graph>,
        parameters: &[View],
        targets: Option<&[View]>,
    ) -> Result<RegionId> {
        let outer = std::mem::replace(&mut self.region, self.lowered.regions.len());
        self.lowered.regions.push(Region::default());
        let results = self.graph(graph, parameters)?;
        if let Some(targets) = targets {
            self.write_back(&results, targets);
        }
        self.lowered.regions[self.region].outputs = targets.map_or(results, <[View]>::to_vec);
        Ok(std::mem::replace(&mut self.region, outer))
    }

    fn direct(&mut self, node: &Node, work: Work, reads: &[View], writes: &[View]) {
        let [reads, writes] =
            [reads, writes].map_each(|views| views.iter().copied().map(Access::whole).into_list());
        let origins = Vec::from_iter(node.origin.clone());
        self.push(Job { work, rows: 1, reads, writes, origins, result: None });
    }
}
