//! Dense and pointwise layers a vector at a time, up to five channels at once, with no scratch.

use std::rc::Rc;

use microfuse_contract::kernels::dsp::{self as contract, CHUNK, Lines};
use proc_macro2::Literal;
use quote::quote;

use super::numbers::{self, Ending, Numbers, paired};
use crate::kernels::{Descriptor, Offer, Weights, blocks, tokens::array};

/// The kernel with the best size of block, if the layer is pointwise.
pub(super) fn offer(numbers: &Rc<Numbers>) -> Option<Offer> {
    let shape = numbers.layer.shape();
    if numbers.layer.groups > 1 || numbers.element_bytes() > 1 || !numbers.pairs_weights() {
        return None;
    }
    let (lines, deep) = match &numbers.ending {
        Ending::Rescaled(rescaling) => {
            let first = rescaling.lines[0].words();
            let shared = rescaling.lines.iter().all(|line| line.words() == first);
            (if shared { Lines::Shared } else { Lines::Each }, false)
        }
        Ending::Raw => (Lines::Absent, !numbers.sums_scale_by_256()),
        Ending::Deferred if numbers.defers() => (Lines::Absent, true),
        Ending::Deferred => return None,
    };
    let sized = |channels| {
        let (contract, suffix) = match deep {
            true => (contract::deep_dense(&shape, channels)?, "_deep"),
            false => (contract::dense(&shape, channels, lines)?, ""),
        };
        let dense =
            Dense { numbers: numbers.clone(), channels, shared: lines == Lines::Shared, deep };
        let name = format!("dsp::dense_s8_1x{channels}{suffix}");
        Some(Offer::new(name, contract, dense, Dense::cycles, Dense::emit))
    };
    (1..).map_while(sized).min_by_key(|offer| offer.cycles(1))
}

struct Dense {
    numbers: Rc<Numbers>,
    /// Channels in a block.
    channels: usize,
    /// Whether all channels have one scale.
    shared: bool,
    /// Whether sums are taken a chunk at a time, and deferred.
    deep: bool,
}

impl Dense {
    /// Appends the biases and the weights of the block from `first` on, for the inputs from `start`
    /// to `end`. Their last four come first.
    fn block(&self, first: usize, [start, end]: [usize; 2], words: &mut Vec<u32>) {
        let pack = |channel: usize| {
            let weights = &self.numbers.weights(channel)[start..end];
            let (body, tail) = weights.split_at((weights.len() - 1) / 4 * 4);
            let mut ordered = vec![0; 4];
            let at = if body.is_empty() { 0 } else { 4 - tail.len() };
            ordered[at..at + tail.len()].copy_from_slice(tail);
            ordered.extend_from_slice(body);
            let bias = match &self.numbers.ending {
                _ if self.deep => 0,
                Ending::Rescaled(rescaling) => rescaling.lines[channel].bias,
                _ => 256 * i64::from(self.numbers.bias[channel]),
            };
            paired(&ordered, bias)
        };
        let (channels, biases): (Vec<_>, Vec<_>) = (first..first + self.channels).map(pack).unzip();
        words.extend(biases);
        for step in 0..channels[0].len() {
            for channel in &channels {
                words.push(channel[step]);
            }
        }
    }

    fn words(&self) -> Vec<u32> {
        let (layer, mut words) = (&self.numbers.layer, Vec::new());
        let lines = match &self.numbers.ending {
            Ending::Rescaled(rescaling) => &rescaling.lines[..],
            _ => &[],
        };
        if self.shared {
            words.extend(lines[0].words());
        }
        let chunk = if self.deep { CHUNK } else { layer.input_channels };
        for first in blocks::starts(layer.output_channels, self.channels) {
            for start in (0..layer.input_channels).step_by(chunk) {
                self.block(first, [start, layer.input_channels.min(start + chunk)], &mut words);
            }
            if !self.shared && !lines.is_empty() {
                words.extend(
                    lines[first..first + self.channels].iter().flat_map(|line| line.words()),
                );
            }
        }
        words
    }

    fn cycles(&self, rows: usize) -> u64 {
        let layer = &self.numbers.layer;
        let steps = layer.input_channels.div_ceil(4);
        let finish = match &self.numbers.ending {
            _ if self.deep => {
                self.numbers.deferred_cycles()
                    + 10
                    + layer.input_channels.div_ceil(CHUNK) * (10 + 110 / self.channels)
            }
            Ending::Rescaled(rescaling) => rescaling.cycles() + if self.shared { 0 } else { 4 },
            _ => 2,
        };
        let block =
            steps * (4 + 4 * self.channels) + steps / 11 * 6 + 20 + self.channels * (1 + finish);
        let pixel = 80 + layer.output_channels.div_ceil(self.channels) * block;
        50 + (rows * layer.window.output[1]) as u64 * pixel as u64
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let (shape, words) = (self.numbers.layer.shape_tokens(), array(weights, &self.words()));
        let (channels, shared) = (Literal::usize_unsuffixed(self.channels), self.shared);
        let Descriptor { ty, value } = match &self.numbers.ending {
            _ if self.deep => self.numbers.deferred(weights),
            Ending::Rescaled(rescaling) => rescaling.finish(),
            _ => numbers::raw_sums(),
        };
        let kernel = match self.deep {
            true => quote!(dsp::DeepDense<#ty, #channels>),
            false => quote!(dsp::Dense<#ty, #channels, #shared>),
        };
        Descriptor::new(kernel, quote!(#shape, #words, #value))
    }
}
