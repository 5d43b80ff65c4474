//! The compiler's side of the runtime's kernels: which ones can run a layer on a target, what
//! they cost, and how they want their weights. One module a back end, mirroring the runtime.
//!
//! Each function here lists the candidates for a layer; the scheduler picks among them by cycles
//! and scratch. An empty list is no error: the layer then becomes a generated loop.

mod batched;
mod blocks;
mod dsp;
mod floats;
mod geometry;
mod helium;
mod layer;
mod portable;
mod quantized;
mod scalar;
#[cfg(test)]
mod tests;
mod tokens;
mod tuned;
mod weights;
mod x86;

use std::{fmt::Debug, rc::Rc};

use proc_macro2::TokenStream;

use crate::Target;
pub(crate) use batched::Batched;
pub(crate) use layer::*;
pub(crate) use weights::Weights;

/// The most channels or inputs for a kernel whose `new` checks a table entry for each. That runs in
/// `rustc`'s interpreter, which refuses a constant after two million steps.
const MOST_CHECKED: usize = 1 << 16;

/// One runtime kernel, configured for one layer.
///
/// The scheduler asks about costs many times, so those methods take constant time, and weights
/// are packed only in [`emit`](Kernel::emit).
pub(crate) trait Kernel: Debug {
    /// What users see in reports, such as `dsp::gemm_s8_3x2`.
    fn name(&self) -> String;

    /// Scratch bytes that a call for `rows` output rows needs. It never falls as `rows` grows.
    fn scratch_bytes(&self, rows: usize) -> usize;

    /// Estimated cycles of one call for `rows` output rows, with its set-up and partial tiles.
    fn cycles(&self, rows: usize) -> u64;

    /// The value whose `run` method does the work.
    fn emit(&self, weights: &mut Weights) -> Descriptor;
}

/// The type and the constant initialiser of a `static`. `rt` names the runtime's hidden module.
pub(crate) struct Descriptor {
    pub ty: TokenStream,
    pub value: TokenStream,
}

/// Kernels that can run a layer. Each is worth having: none is both slower and larger than another.
pub(crate) type Candidates = Vec<Rc<dyn Kernel>>;

/// A list of just `kernel`, if there is one.
fn only(kernel: Option<impl Kernel + 'static>) -> Candidates {
    kernel.map_or(Vec::new(), |kernel| vec![Rc::new(kernel)])
}

/// The kernels of one instruction set. An empty list passes the layer on to the next back end.
trait Backend {
    fn convolution(&self, layer: &Rc<Convolution>) -> Candidates;

    fn pooling(&self, _layer: &Pooling) -> Candidates {
        Vec::new()
    }

    fn addition(&self, _layer: &Addition) -> Candidates {
        Vec::new()
    }

    fn channel_sums(&self, _layer: &ChannelSums) -> Candidates {
        Vec::new()
    }
}

/// What `ask` gets from the most specialised back end of `target` that has anything to offer.
fn first_offer(target: Target, ask: impl Fn(&dyn Backend) -> Candidates) -> Candidates {
    let narrow = &portable::Portable { vectors: false };
    let wide = &portable::Portable { vectors: true };
    let scalar = &scalar::Scalar::WIDE;
    let backends: &[&dyn Backend] = match target {
        Target::Portable => &[wide],
        Target::Scalar => &[scalar, narrow],
        Target::ArmV6M => &[&scalar::Scalar::ARMV6M, narrow],
        Target::Dsp { fpu } => &[&dsp::Dsp { fpu }, scalar, narrow],
        Target::Helium { fpu } => &[&helium::Helium { fpu }, &dsp::Dsp { fpu }, scalar, narrow],
        Target::X86_64 => &[&x86::X86, wide],
    };
    let mut offers = backends.iter().map(|&backend| ask(backend));
    offers.find(|offer| !offer.is_empty()).unwrap_or_default()
}

/// The kernels of `target` that can run `layer`.
pub(crate) fn offers(layer: &Layer, target: Target) -> Candidates {
    match layer {
        Layer::Convolution(layer) => convolution(layer, target),
        Layer::Pooling(layer) => pooling(layer, target),
        Layer::Addition(layer) => addition(layer, target),
        Layer::ChannelSums(layer) => channel_sums(layer, target),
    }
}

/// Implementations of the runtime's `Layer` for a convolution, depthwise or dense layer.
pub(crate) fn convolution(layer: &Rc<Convolution>, target: Target) -> Candidates {
    if !layer.window.is_addressable([layer.input_channels, layer.output_channels]) {
        return Vec::new();
    }
    first_offer(target, |backend| backend.convolution(layer))
}

/// Implementations of the runtime's `Layer` for int8 pooling.
pub(crate) fn pooling(layer: &Pooling, target: Target) -> Candidates {
    if !layer.window.is_addressable([layer.channels; 2]) {
        return Vec::new();
    }
    first_offer(target, |backend| backend.pooling(layer))
}

/// Implementations of the runtime's `Combine`.
pub(crate) fn addition(layer: &Addition, target: Target) -> Candidates {
    first_offer(target, |backend| backend.addition(layer))
}

/// Implementations of the runtime's `Accumulate`.
pub(crate) fn channel_sums(layer: &ChannelSums, target: Target) -> Candidates {
    first_offer(target, |backend| backend.channel_sums(layer))
}
