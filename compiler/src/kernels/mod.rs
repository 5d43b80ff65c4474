//! The compiler's side of the runtime's kernels: which ones can run a layer on a target, what
//! they cost, and how they want their weights. One module a back end, mirroring the runtime.
//!
//! [`offers`] lists the candidates for a layer; the scheduler picks among them by cycles and
//! scratch. An empty list is no error: the layer then becomes a generated loop. Limits, layouts and
//! scratch are in `microfuse_contract::kernels`, which the runtime holds each kernel to.

mod blocks;
mod dsp;
mod floats;
mod fourier;
mod geometry;
mod helium;
mod layer;
mod offer;
mod portable;
mod quantized;
mod reductions;
mod scalar;
mod signal;
mod spans;
#[cfg(test)]
mod tests;
mod tokens;
mod weights;
mod x86;

use crate::Target;
pub(crate) use layer::*;
use offer::Cost;
pub(crate) use offer::{Descriptor, Offer};
pub(crate) use signal::Signal;
pub(crate) use weights::Weights;

/// The most channels or inputs for a kernel whose `new` checks an offset for each. That runs in
/// `rustc`'s interpreter, which refuses a constant after two million steps.
const MOST_CHECKED: usize = 1 << 16;

/// Kernels that can run a layer. Each is worth having: none is both slower and larger than another.
pub(crate) type Candidates = Vec<Offer>;

/// The kernels of one instruction set.
trait Backend {
    /// An empty list passes the layer on to the next back end.
    fn offers(&self, layer: &Layer) -> Vec<Offer>;
}

/// The kernels for `layer` of the most specialised back end of `target` that has any.
pub(crate) fn offers(layer: &Layer, target: Target) -> Candidates {
    if layer.shape().is_some_and(|shape| !shape.is_addressable()) {
        return Vec::new();
    }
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
    let mut offers = backends.iter().map(|backend| backend.offers(layer));
    let offers = offers.find(|offers| !offers.is_empty()).unwrap_or_default();
    let Layer::Convolution(layer) = layer else { return offers };
    // This one also saves flash, so it wins a tie.
    let rows = layer.window.output[0];
    match spans::offer(layer, target) {
        Some(sparse) if offers.iter().all(|it| sparse.cycles(rows) <= it.cycles(rows)) => {
            vec![sparse]
        }
        _ => offers,
    }
}
