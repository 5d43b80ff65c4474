//! Integer convolution as a matrix product, in tiles of up to three pixels by two channels.

use std::rc::Rc;

use proc_macro2::Literal;
use quote::quote;

use super::{
    numbers::{self, Ending, Numbers, paired, word},
    places::Places,
    rescale::Rescaling,
};
use crate::kernels::{Descriptor, Kernel, MOST_CHECKED, Weights, blocks, tokens::array};

/// Several tiles are gathered at once until they take this many cycles, or this many bytes.
const BATCH_CYCLES: usize = 8000;
const BATCH_BYTES: usize = 512;

/// The most scratch for a layer that has one output pixel.
const LONE_BYTES: usize = 2560;

/// The most channels in a group, for the offset of a pair to fit a signed halfword.
const MOST_CHANNELS: usize = 8000;

/// Tiles of one size for one layer.
#[derive(Debug)]
pub(super) struct Product {
    numbers: Rc<Numbers>,
    places: Places,
    pixels: usize,
    /// Whether tiles rescale in registers. The others unpack their weights and store sums.
    fast: bool,
}

impl Product {
    /// The kernels for `numbers`, the widest tile first.
    pub fn offers(numbers: &Rc<Numbers>) -> Vec<Self> {
        let layer = &numbers.layer;
        let outputs = layer.output_channels / layer.groups;
        let fast =
            matches!(numbers.ending, Ending::Rescaled(_)) && outputs > 1 && numbers.pairs_weights();
        let places = Places::new(layer, numbers.element_bytes(), 4 * outputs);
        let widest =
            (layer.window.output[0] * layer.window.output[1]).min(if fast { 3 } else { 2 });
        // The bytes from one output pixel to the next fit a halfword too.
        let direct_sums = outputs > 1 && matches!(numbers.ending, Ending::Sums);
        let stride = layer.output_channels * if direct_sums { 4 } else { usize::from(fast) };
        let fits = outputs <= MOST_CHANNELS && stride < 1 << 16 && layer.depth() <= MOST_CHECKED;
        // A lone deep vector is not worth widening: the next back end needs no scratch for it.
        let worthwhile =
            widest > 1 || numbers.element_bytes() > 1 || 8 * places.steps() <= LONE_BYTES;
        let possible = fits && worthwhile && (fast || numbers.stages());
        let sizes = (1..=if possible { widest } else { 0 }).rev();
        sizes.map(|pixels| Self { numbers: numbers.clone(), places, pixels, fast }).collect()
    }

    fn rescaling(&self) -> Option<&Rescaling> {
        match &self.numbers.ending {
            Ending::Rescaled(rescaling) if self.fast => Some(rescaling),
            _ => None,
        }
    }

    fn group_outputs(&self) -> usize {
        self.numbers.layer.output_channels / self.numbers.layer.groups
    }

    fn staged(&self) -> bool {
        !self.fast && (self.group_outputs() == 1 || !matches!(self.numbers.ending, Ending::Sums))
    }

    /// Cycles for a tile of `pixels` to multiply one group.
    fn tile_cycles(&self, pixels: usize) -> usize {
        let (steps, outputs) = (self.places.steps(), self.group_outputs());
        let step = [11, 17, 24][pixels - 1] + if self.fast { 0 } else { 2 };
        let finish = self.rescaling().map_or(1, Rescaling::cycles);
        let pair = steps * step + steps / 9 * 4 + 21 + pixels * (1 + 2 * finish);
        outputs.div_ceil(2) * pair
            + if self.staged() { pixels * (80 + self.numbers.staged_cycles() * outputs) } else { 0 }
    }

    /// Tiles that are gathered at once.
    fn batch(&self) -> usize {
        let by_bytes = BATCH_BYTES / (8 * self.places.steps() * self.pixels);
        let by_cycles = BATCH_CYCLES.div_ceil(self.tile_cycles(self.pixels));
        if self.staged() { 1 } else { by_bytes.min(by_cycles).max(1) }
    }

    /// The words of one channel's weights, and its bias.
    fn channel(&self, channel: usize, order: &[Option<usize>]) -> (Vec<u32>, u32) {
        let weights = self.numbers.weights(channel);
        let mut ordered = vec![0; order.len()];
        for index in 0..order.len() {
            if let Some(source) = order[index] {
                ordered[index] = weights[source];
            }
        }
        if let Some(rescaling) = self.rescaling() {
            return paired(&ordered, rescaling.lines[channel].bias);
        }
        // The odd bytes meet a step's first word of inputs, and the even bytes its second.
        let halfwords = self.numbers.element_bytes() == 2;
        let pack = |w: &[i8; 4]| word(if halfwords { [w[2], w[0], w[3], w[1]] } else { *w });
        let bias = if self.staged() { 0 } else { self.numbers.bias[channel] };
        (ordered.as_chunks().0.iter().map(pack).collect(), bias as u32)
    }

    fn filters(&self, order: &[Option<usize>]) -> Vec<u32> {
        let (outputs, mut words) = (self.group_outputs(), Vec::new());
        for start in (0..self.numbers.layer.output_channels).step_by(outputs) {
            for first in blocks::starts(outputs, 2) {
                let pair = [start + first, start + (first + 1).min(outputs - 1)];
                let [(left, left_bias), (right, right_bias)] =
                    pair.map(|channel| self.channel(channel, order));
                words.extend([left_bias, right_bias]);
                for step in 0..left.len() {
                    words.push(left[step]);
                    words.push(right[step]);
                }
                if let Some(rescaling) = self.rescaling() {
                    let [a, b] = pair.map(|channel| rescaling.lines[channel].words());
                    words.extend([a[0], a[1], b[0], b[1], a[2] | b[2] << 8]);
                }
            }
        }
        words
    }
}

impl Kernel for Product {
    fn name(&self) -> String {
        let (bits, pixels) = (8 * self.numbers.element_bytes(), self.pixels);
        format!("dsp::gemm_s{bits}_{pixels}x2{}", if self.fast { "" } else { "_sums" })
    }

    fn scratch_bytes(&self, rows: usize) -> usize {
        let pixels = (rows * self.numbers.layer.window.output[1]).min(self.batch() * self.pixels);
        let staged = if self.staged() { self.group_outputs().max(2) } else { 0 };
        8 * self.places.steps() * pixels + 4 * self.pixels * staged
    }

    fn cycles(&self, rows: usize) -> u64 {
        let layer = &self.numbers.layer;
        let pixels = rows * layer.window.output[1];
        let (tiles, rest) = (pixels / self.pixels, pixels % self.pixels);
        let batches = pixels.div_ceil(self.pixels * self.batch());
        let padded = pixels * layer.window.padded_share() / 256;
        let border = 150 + 14 * self.places.words() + 60 * self.places.strays();
        let gather = pixels * self.places.gather_cycles() + padded * border;
        let multiply = tiles as u64 * self.tile_cycles(self.pixels) as u64
            + if rest > 0 { self.tile_cycles(rest) as u64 } else { 0 };
        130 + layer.groups as u64 * ((gather + 190 * batches + 30 * tiles) as u64 + multiply)
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let layer = &self.numbers.layer;
        let (table, order) = self.places.table();
        let (places, filters) = (weights.offsets(&table), array(weights, &self.filters(&order)));
        let Descriptor { ty, value } = match self.rescaling() {
            Some(rescaling) => rescaling.finish(),
            None if self.staged() => self.numbers.staged(weights),
            None => numbers::sums(),
        };
        let (words, tiles, zero_point) =
            (self.places.words(), self.batch(), self.numbers.zero_point);
        let (shape, groups, pixels) =
            (layer.shape_tokens(), layer.groups, Literal::usize_unsuffixed(self.pixels));

        let gathering = quote!(rt::kernels::dsp::Gathering {
            places: #places, words: #words, tiles: #tiles, zero_point: #zero_point
        });
        let kernel = quote!(rt::kernels::dsp::Convolution);
        Descriptor {
            ty: quote!(#kernel<#ty>),
            value: quote!(#kernel::new::<#pixels>(#shape, #groups, #gathering, #filters, #value)),
        }
    }
}
