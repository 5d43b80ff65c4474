//! Convolution with a horizontal stride of 1, as one channel by a run of pixels along a row.

use std::rc::Rc;

use microfuse_contract::kernels::dsp::{self as contract, RUN_REGISTERS};
use quote::quote;

use super::{
    numbers::{Ending, Numbers, paired},
    rescale::Rescaling,
};
use crate::{
    kernels::{Descriptor, Offer, Weights, tokens::array},
    list::IntoList,
};

/// The kernel for `numbers`, if its rows have at least three pixels.
pub(super) fn offer(numbers: &Rc<Numbers>) -> Option<Offer> {
    let (shape, Ending::Rescaled(rescaling)) = (numbers.layer.shape(), &numbers.ending) else {
        return None;
    };
    let (width, longest) = (shape.output[1], RUN_REGISTERS.saturating_sub(shape.size[1]).max(1));
    let pixels = width.div_ceil(width.div_ceil(longest));
    let contract = contract::sliding(&shape, pixels)?;
    (width >= 3 && numbers.layer.groups == 1 && numbers.pairs_weights()).then(|| {
        let sliding = Sliding { numbers: numbers.clone(), rescaling: rescaling.clone(), pixels };
        let name = format!("dsp::conv_s8_{pixels}x1_sliding");
        Offer::new(name, contract, sliding, Sliding::cycles, Sliding::emit)
    })
}

struct Sliding {
    numbers: Rc<Numbers>,
    rescaling: Rescaling,
    /// Pixels in the longer runs. Rows are cut into the fewest runs, which differ by at most one.
    pixels: usize,
}

impl Sliding {
    /// Steps in one row of the window.
    fn steps(&self) -> usize {
        self.numbers.layer.input_channels.div_ceil(4)
    }

    /// Cycles for a run of `pixels`, over `rows` of the window.
    fn run_cycles(&self, pixels: usize, rows: usize) -> u64 {
        let (layer, taps) = (&self.numbers.layer, self.numbers.layer.window.size[1]);
        let (loads, steps) = (2 * (taps + pixels - 1), rows * self.steps());
        let rounds = loads.div_ceil(if taps + pixels == RUN_REGISTERS { 3 } else { 4 });
        let step = 2 * taps * (pixels + 1) + loads + rounds;
        let channel =
            steps * step + steps.div_ceil(4) * 6 + 28 + pixels * (2 + self.rescaling.cycles());
        (110 + 75 * rows + steps * (3 * loads + 5)) as u64
            + layer.output_channels as u64 * channel as u64
    }

    /// The weights of a row of the window, in the order of the steps: from the last four inputs down.
    fn ordered(&self, row: &[i8]) -> Vec<i8> {
        let (inputs, mut ordered) =
            (self.numbers.layer.input_channels, Vec::with_capacity(row.len()));
        for step in 0..self.steps() {
            let end = inputs - 4 * step;
            for tap in row.chunks(inputs) {
                ordered.extend_from_slice(&tap[end.saturating_sub(4)..end]);
                ordered.resize(ordered.len().next_multiple_of(4), 0);
            }
        }
        ordered
    }

    fn record(&self, channel: usize, words: &mut Vec<u32>) {
        let (weights, line) = (self.numbers.weights(channel), self.rescaling.lines[channel]);
        let rows = weights.chunks(weights.len() / self.numbers.layer.window.size[0]);
        let rows: Vec<_> = rows.map(|row| self.ordered(row)).into_list();
        let (packed, bias) = paired(&rows.concat(), line.bias);
        // A row that is left out adds what it would have added on padding.
        let without = |row: &[i8]| {
            let padding = 256
                * i64::from(self.numbers.zero_point)
                * row.iter().map(|&w| i64::from(w)).sum::<i64>();
            bias.wrapping_sub(paired(row, -padding).1)
        };
        let [mantissa, addend, shift] = line.words();
        words.extend([bias, without(&rows[0]), without(&rows[rows.len() - 1])]);
        words.extend(packed);
        words.extend([mantissa, addend, shift | u32::from(self.rescaling.signed) << 31]);
    }

    fn cycles(&self, rows: usize) -> u64 {
        let window = &self.numbers.layer.window;
        let runs = window.output[1].div_ceil(self.pixels) as u64;
        let short = runs * self.pixels as u64 - window.output[1] as u64;
        let row = |size| {
            (runs - short) * self.run_cycles(self.pixels, size)
                + short * self.run_cycles(self.pixels - 1, size)
        };
        let (whole, clipped) = (row(window.size[0]), row((window.size[0] - 1).max(1)));
        let mean = whole - (whole - clipped) * window.clipped(0) as u64 / window.output[0] as u64;
        110 + rows as u64 * (60 + mean)
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let (layer, mut words) = (&self.numbers.layer, Vec::new());
        for channel in 0..layer.output_channels {
            self.record(channel, &mut words);
        }
        let (shape, words, padding) =
            (layer.shape_tokens(), array(weights, &words), self.numbers.padding(weights));
        let sizes = [layer.window.size[1], self.pixels];
        let [min, max] = self.rescaling.bounds;
        let arguments = quote!(#shape, #words, #padding, [#min, #max]);
        Descriptor::specialised(quote!(dsp::SlidingConvolution), &sizes, arguments)
    }
}
