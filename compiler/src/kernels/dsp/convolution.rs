//! Integer convolution as a matrix product, in tiles of up to three pixels by two channels.

use std::rc::Rc;

use microfuse_contract::kernels::dsp::{self as contract, Stored, Tiling};
use quote::quote;

use super::{
    numbers::{self, Ending, Numbers, paired, word},
    rescale::Rescaling,
    route::Route,
};
use crate::{
    kernels::{Descriptor, MOST_CHECKED, Offer, Weights, blocks, tokens::array},
    list::{IntoList, MapEach},
};

/// Several tiles are gathered at once until they take this many cycles, or this many bytes.
const BATCH_CYCLES: usize = 8000;
const BATCH_BYTES: usize = 512;

/// The most scratch for a layer that has one output pixel.
const LONE_BYTES: usize = 2560;

/// The kernels for `numbers`, the widest tile first.
pub(super) fn offers(numbers: &Rc<Numbers>) -> Vec<Offer> {
    let layer = &numbers.layer;
    let outputs = layer.output_channels / layer.groups;
    let stored = match numbers.ending {
        Ending::Rescaled(_) if outputs > 1 && numbers.pairs_weights() => Stored::Rescaled,
        Ending::Raw if outputs > 1 => Stored::Raw,
        _ if numbers.defers() => Stored::Deferred,
        _ => return Vec::new(),
    };
    let route = Route::new(layer, numbers.element_bytes(), 4 * outputs);
    let widest = (layer.window.output[0] * layer.window.output[1]).min(3);
    // A lone deep vector is not worth widening: the next back end needs no scratch for it.
    let worthwhile = widest > 1 || numbers.element_bytes() > 1 || 8 * route.steps() <= LONE_BYTES;
    if !worthwhile || layer.depth() > MOST_CHECKED {
        return Vec::new();
    }
    let offer = |pixels| {
        let product = Product { numbers: numbers.clone(), route, pixels, stored };
        let tiling = Tiling { steps: route.steps(), pixels, tiles: product.batch(), stored };
        let contract = contract::product(&layer.shape(), layer.groups, tiling)?;
        let ending = if stored == Stored::Rescaled { "" } else { "_sums" };
        let name = format!("dsp::gemm_s{}_{pixels}x2{ending}", 8 * numbers.element_bytes());
        Some(Offer::new(name, contract, product, Product::cycles, Product::emit))
    };
    (1..=widest).rev().filter_map(offer).into_list()
}

/// Tiles of one size for one layer.
struct Product {
    numbers: Rc<Numbers>,
    route: Route,
    pixels: usize,
    /// Tiles that store sums also unpack their weights.
    stored: Stored,
}

impl Product {
    fn rescaling(&self) -> Option<&Rescaling> {
        match &self.numbers.ending {
            Ending::Rescaled(rescaling) if self.stored == Stored::Rescaled => Some(rescaling),
            _ => None,
        }
    }

    fn group_outputs(&self) -> usize {
        self.numbers.layer.output_channels / self.numbers.layer.groups
    }

    fn deferred(&self) -> bool {
        self.stored == Stored::Deferred
    }

    /// Cycles for a tile of `pixels` to multiply one group.
    fn tile_cycles(&self, pixels: usize) -> usize {
        let (steps, outputs) = (self.route.steps(), self.group_outputs());
        let step = [11, 17, 24][pixels - 1] + if self.stored == Stored::Rescaled { 0 } else { 2 };
        let finish = self.rescaling().map_or(1, Rescaling::cycles);
        let pair = steps * step + steps / 9 * 4 + 21 + pixels * (1 + 2 * finish);
        outputs.div_ceil(2) * pair
            + if self.deferred() {
                pixels * (80 + self.numbers.deferred_cycles() * outputs)
            } else {
                0
            }
    }

    /// Tiles that are gathered at once.
    fn batch(&self) -> usize {
        let by_bytes = BATCH_BYTES / (8 * self.route.steps() * self.pixels);
        let by_cycles = BATCH_CYCLES.div_ceil(self.tile_cycles(self.pixels));
        if self.deferred() { 1 } else { by_bytes.min(by_cycles).max(1) }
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
        let bias = if self.deferred() { 0 } else { self.numbers.bias[channel] };
        (ordered.as_chunks().0.iter().map(pack).into_list(), bias as u32)
    }

    fn filters(&self, order: &[Option<usize>]) -> Vec<u32> {
        let (outputs, mut words) = (self.group_outputs(), Vec::new());
        for start in (0..self.numbers.layer.output_channels).step_by(outputs) {
            for first in blocks::starts(outputs, 2) {
                let pair = [start + first, start + (first + 1).min(outputs - 1)];
                let [(left, left_bias), (right, right_bias)] =
                    pair.map_each(|channel| self.channel(channel, order));
                words.extend([left_bias, right_bias]);
                for step in 0..left.len() {
                    words.push(left[step]);
                    words.push(right[step]);
                }
                if let Some(rescaling) = self.rescaling() {
                    let [a, b] = pair.map_each(|channel| rescaling.lines[channel].words());
                    words.extend([a[0], a[1], b[0], b[1], a[2] | b[2] << 8]);
                }
            }
        }
        words
    }

    fn cycles(&self, rows: usize) -> u64 {
        let layer = &self.numbers.layer;
        let pixels = rows * layer.window.output[1];
        let (tiles, rest) = (pixels / self.pixels, pixels % self.pixels);
        let batches = pixels.div_ceil(self.pixels * self.batch());
        let padded = pixels * layer.window.padded_share() / 256;
        let border = 150 + 14 * self.route.words() + 60 * self.route.strays();
        let gather = pixels * self.route.gather_cycles() + padded * border;
        let multiply = tiles as u64 * self.tile_cycles(self.pixels) as u64
            + if rest > 0 { self.tile_cycles(rest) as u64 } else { 0 };
        130 + layer.groups as u64 * ((gather + 190 * batches + 30 * tiles) as u64 + multiply)
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let layer = &self.numbers.layer;
        let (positions, order) = self.route.positions();
        let (positions, filters) =
            (weights.offsets(&positions), array(weights, &self.filters(&order)));
        let Descriptor { ty, value } = match self.rescaling() {
            Some(rescaling) => rescaling.finish(),
            None if self.deferred() => self.numbers.deferred(weights),
            None => numbers::raw_sums(),
        };
        let (words, tiles, zero_point) =
            (self.route.words(), self.batch(), self.numbers.zero_point);
        let (shape, groups) = (layer.shape_tokens(), layer.groups);

        let gathering = quote!(rt::kernels::dsp::Gathering {
            positions: #positions, words: #words, tiles: #tiles, zero_point: #zero_point
        });
        let arguments = quote!(#shape, #groups, #gathering, #filters, #value);
        Descriptor::specialised(quote!(dsp::Convolution<#ty>), &[self.pixels], arguments)
    }
}
