//! Depthwise convolution with a long window, as one channel by a run of pixels.

use std::rc::Rc;

use microfuse_contract::kernels::dsp as contract;
use quote::quote;

use super::{
    depthwise::list_cycles,
    numbers::{Numbers, word},
    rescale::Rescaling,
};
use crate::{
    kernels::{Descriptor, Offer, Weights, Window, tokens::array},
    list::MapEach,
};

/// The kernel with the best length of run, unless the window is one tap long.
pub(super) fn offer(numbers: &Rc<Numbers>, rescaling: &Rescaling) -> Option<Offer> {
    let shape = numbers.layer.shape();
    let axis = contract::run_axis(&shape);
    let sized = |pixels| {
        let contract = contract::depthwise_runs(&shape, pixels).filter(|_| shape.size[axis] > 1)?;
        let patches = Window::of(contract::patches(&shape, pixels));
        let runs =
            Runs { numbers: numbers.clone(), rescaling: rescaling.clone(), axis, pixels, patches };
        let name = format!("dsp::depthwise_s8_{pixels}x1_runs");
        Some(Offer::new(name, contract, runs, Runs::cycles, Runs::emit))
    };
    (1..contract::RUN_REGISTERS).filter_map(sized).min_by_key(|offer| offer.cycles(shape.output[0]))
}

struct Runs {
    numbers: Rc<Numbers>,
    rescaling: Rescaling,
    /// The direction of the runs: along rows, unless the layer is one pixel wide.
    axis: usize,
    pixels: usize,
    /// The layer with each run as one output, and the cells under it as the window.
    patches: Window,
}

impl Runs {
    fn taps(&self) -> usize {
        self.numbers.layer.window.size[self.axis]
    }

    fn cycles(&self, rows: usize) -> u64 {
        let (layer, window) = (&self.numbers.layer, &self.numbers.layer.window);
        let (cells, pairs) = (self.patches.size[self.axis], self.taps().div_ceil(2));
        let looped = if window.taps() > self.taps() { 6 } else { 0 };
        let line = 2
            + looped
            + cells * 3 / 2
            + cells / window.stride[self.axis]
            + pairs * 3 / 2
            + pairs * self.pixels;
        let channel = 22 + self.pixels + window.taps() / self.taps() * line;
        let block = 24 + 18 * self.patches.taps().div_ceil(4);
        let list = list_cycles(&self.patches);
        let run = 110
            + list * self.patches.padded_share() / 256
            + layer.input_channels.div_ceil(4) * block
            + layer.output_channels * channel;
        let runs =
            if self.axis == 0 { rows.div_ceil(self.pixels) } else { rows * self.patches.output[1] };
        let stores =
            rows * window.output[1] * layer.output_channels * (1 + self.rescaling.cycles());
        (150 + list) as u64 + runs as u64 * run as u64 + stores as u64
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let (layer, mut words) = (&self.numbers.layer, Vec::new());
        for (channel, line) in self.rescaling.lines.iter().enumerate() {
            words.push(line.bias as u32);
            for taps in
                self.numbers.weights(channel).chunks(self.taps()).flat_map(|line| line.chunks(4))
            {
                words.push(word([2, 0, 3, 1].map_each(|tap| *taps.get(tap).unwrap_or(&0))));
            }
            words.extend(line.words());
        }
        let (shape, words, padding) =
            (layer.shape_tokens(), array(weights, &words), self.numbers.padding(weights));
        let sizes = [self.taps(), layer.window.stride[self.axis], self.pixels];
        let (signed, finish) = (self.rescaling.signed, self.rescaling.finish().value);
        let arguments = quote!(#shape, #words, #padding, #finish);
        Descriptor::specialised(quote!(dsp::DepthwiseRuns<#signed>), &sizes, arguments)
    }
}
