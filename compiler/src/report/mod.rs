//! What the compiler did to a model, for the `microfuse` command. None of it is stable API.

#![allow(missing_docs)]

mod survey;

use std::ops::Range;

use crate::{fuse, generate::Code, ir::Graph, lower::Lowered, memory::Plan};

pub struct Report {
    pub ram_bytes: usize,
    pub weight_bytes: usize,
    pub macs: u64,
    /// In the order of running, as a profile lists them.
    pub kernels: Vec<Kernel>,
    pub decisions: Vec<Decision>,
    /// Every tensor, line buffer and scratch area, for as long as it stays in one place.
    pub blocks: Vec<Block>,
    graphs: [(&'static str, Graph); 3],
}

pub struct Kernel {
    /// The model's operators that it computes, as `operator 3 (CONV_2D, "name")`.
    pub operators: Vec<String>,
    /// The runtime kernel, or `loop` for generated code.
    pub code_path: String,
    /// The type of its output, as `i8[1,25,5,64]`.
    pub output: String,
    /// The kernels whose outputs it reads.
    pub inputs: Vec<usize>,
    /// Kernels with the same number stream rows through one another.
    pub pass: usize,
    pub rows: usize,
    /// Rows that one call computes.
    pub band: usize,
    pub scratch_bytes: usize,
    /// The cost model's figure, for one trip of any loop around it.
    pub estimated_cycles: u64,
}

pub struct Decision {
    /// The primitive and its type, as `add f32[4]`.
    pub operation: String,
    pub operator: Option<String>,
    pub is_fused: bool,
    pub reason: &'static str,
}

pub struct Block {
    pub kind: BlockKind,
    pub bytes: Range<usize>,
    /// The kernels during which it is there.
    pub kernels: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    Input,
    State,
    Tensor,
    Line,
    Scratch,
}

impl Report {
    pub(crate) fn new(
        code: &Code,
        lowered: &Lowered,
        plan: &Plan,
        decisions: Vec<fuse::Decision>,
        graphs: [(&'static str, Graph); 3],
    ) -> Self {
        let (kernels, blocks) = survey::run(lowered, plan);
        let decision = |decision: fuse::Decision| Decision {
            operation: format!("{} {}", decision.op, decision.ty),
            operator: decision.origin.map(|origin| origin.to_string()),
            is_fused: decision.verdict.is_ok(),
            reason: decision.verdict.unwrap_or_else(|reason| reason),
        };
        Self {
            ram_bytes: plan.bytes,
            weight_bytes: code.weight_bytes,
            macs: code.macs,
            kernels,
            decisions: decisions.into_iter().map(decision).collect(),
            blocks,
            graphs,
        }
    }

    /// The text of the graph as `pass` left it.
    pub fn graph_after(&self, pass: &str) -> Option<String> {
        self.graphs.iter().find(|(name, _)| *name == pass).map(|(_, graph)| graph.to_string())
    }
}
