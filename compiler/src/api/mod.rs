//! The public face of the IR: an opaque graph, its builders and queries, and an evaluator.
//!
//! Everything here checks its arguments and hands over to `ir`, so that misuse is an error.

mod arithmetic;
mod calls;
mod constant;
mod conventions;
mod evaluator;
mod front_end;
mod graph;
mod micro;
mod micro_tables;
mod operations;
mod pictures;
mod queries;
mod shapes;
mod state;
mod tables;
mod transforms;
mod types;

#[cfg(test)]
mod tests;

pub use constant::{Constant, Element};
pub use conventions::{
    ByteOrder, DctNorm, FrontEnd, Intensity, Logarithm, MelNorm, MelScale, PadMode, Preset,
    Resampling, Triangles, Window, YuvOrder, YuvRange,
};
pub use evaluator::{Evaluator, run_with_layers};
pub use graph::{Graph, Value};
pub use micro::MicroFrontEnd;
pub use operations::{Binary, DotDimensions, Reduction, Unary};
pub use types::{Port, Quantization, Type};
