//! Integer depthwise convolution: 3 × 3 windows in registers, and any other from a list of taps.

use std::rc::Rc;

use microfuse_contract::kernels::dsp::{self as contract, Layout};
use quote::quote;

use super::{
    numbers::{Ending, Numbers, word},
    rescale::Rescaling,
    runs,
};
use crate::{
    kernels::{Descriptor, Offer, Weights, Window, blocks, tokens::array},
    list::{IntoList, MapEach},
};

/// The kernels for a layer in which each output channel reads one input channel.
pub(super) fn offers(numbers: &Rc<Numbers>) -> Vec<Offer> {
    let offers = match &numbers.ending {
        Ending::Rescaled(rescaling) => match ThreeByThree::offer(numbers, rescaling) {
            None => [runs::offer(numbers, rescaling), Listed::offer(numbers, Some(rescaling))],
            fastest => [fastest, None],
        },
        Ending::Deferred if numbers.defers() => [Listed::offer(numbers, None), None],
        _ => [None, None],
    };
    offers.into_iter().flatten().into_list()
}

struct ThreeByThree {
    numbers: Rc<Numbers>,
    rescaling: Rescaling,
}

impl ThreeByThree {
    fn offer(numbers: &Rc<Numbers>, rescaling: &Rescaling) -> Option<Offer> {
        let contract = contract::depthwise_3x3(&numbers.layer.shape())?;
        let subject = Self { numbers: numbers.clone(), rescaling: rescaling.clone() };
        Some(Offer::new("dsp::depthwise_s8_3x3", contract, subject, Self::cycles, Self::emit))
    }

    fn cycles(&self, rows: usize) -> u64 {
        let (layer, window) = (&self.numbers.layer, &self.numbers.layer.window);
        let output = [14, 18][window.stride[1] - 1] + self.rescaling.cycles();
        let channel = 30 + rows * (12 + window.output[1] * output);
        150 + layer.output_channels as u64 * channel as u64
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let (layer, window) = (&self.numbers.layer, &self.numbers.layer.window);
        let mut records = Vec::new();
        for (channel, line) in self.rescaling.lines.iter().enumerate() {
            let (taps, [mantissa, addend, shift]) = (self.numbers.weights(channel), line.words());
            let (t, m, b) = (&taps[..3], &taps[3..6], &taps[6..]);
            records.extend([word([m[1], m[0], b[1], b[0]]), word([t[0], m[2], t[1], b[2]])]);
            records.extend([word([shift as i8, 0, 0, t[2]]), line.bias as u32, mantissa, addend]);
        }
        let (shape, records) = (layer.shape_tokens(), array(weights, &records));
        let (signed, finish, zero_point) =
            (self.rescaling.signed, self.rescaling.finish().value, self.numbers.zero_point);
        let sizes = [
            layer.input_channels,
            window.input[1],
            window.output[1],
            window.stride[1],
            window.padding[1],
            layer.output_channels / layer.input_channels,
        ];
        let arguments = quote!(#shape, #records, #zero_point, #finish);
        Descriptor::specialised(quote!(dsp::Depthwise3x3<#signed>), &sizes, arguments)
    }
}

/// Cycles to list the taps of one window.
pub(super) fn list_cycles(window: &Window) -> usize {
    40 + 20 * window.size[0] + 10 * window.taps()
}

struct Listed {
    numbers: Rc<Numbers>,
    /// Without this, sums are deferred.
    rescaling: Option<Rescaling>,
    layout: Layout,
}

impl Listed {
    fn offer(numbers: &Rc<Numbers>, rescaling: Option<&Rescaling>) -> Option<Offer> {
        let layout = if rescaling.is_some() { Layout::RESCALED } else { Layout::DEFERRED };
        let contract = contract::depthwise(&numbers.layer.shape(), layout)?;
        let name = format!("dsp::depthwise_s{}_1x4", 8 * numbers.element_bytes());
        let subject = Self { numbers: numbers.clone(), rescaling: rescaling.cloned(), layout };
        Some(Offer::new(name, contract, subject, Self::cycles, Self::emit))
    }

    /// Taps, rounded up to whole rounds of the loop.
    fn taps(&self) -> usize {
        self.numbers.layer.window.taps().next_multiple_of(self.layout.taps)
    }

    /// Appends the block of four channels from `first` on.
    fn block(&self, first: usize, words: &mut Vec<u32>) {
        let at =
            |lane: usize, tap: usize| *self.numbers.weights(first + lane).get(tap).unwrap_or(&0);
        let Some(rescaling) = &self.rescaling else {
            return words.extend(
                (0..self.taps()).map(|tap| word([0, 1, 2, 3].map_each(|lane| at(lane, tap)))),
            );
        };
        let lines = &rescaling.lines[first..first + 4];
        words.extend(lines.iter().map(|line| line.bias as u32));
        for tap in (0..self.taps()).step_by(2) {
            words.extend([0, 2].map_each(|lane| {
                word([at(lane + 1, tap), at(lane, tap), at(lane + 1, tap + 1), at(lane, tap + 1)])
            }));
        }
        words.push(word([0, 1, 2, 3].map_each(|lane| lines[lane].shift as i8)));
        words.extend(lines.iter().flat_map(|line| [line.mantissa as u32, line.addend as u32]));
    }

    fn cycles(&self, rows: usize) -> u64 {
        let layer = &self.numbers.layer;
        let block = match &self.rescaling {
            Some(rescaling) => self.taps() / 2 * 25 + 40 + 4 * rescaling.cycles(),
            None => self.taps() * 16 + 100 + 4 * self.numbers.deferred_cycles(),
        };
        let list = list_cycles(&layer.window);
        let relisting = list * layer.window.padded_share() / 256;
        let pixel = 70 + relisting + layer.input_channels.div_ceil(4) * block;
        (130 + list) as u64 + (rows * layer.window.output[1]) as u64 * pixel as u64
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let (layer, mut words) = (&self.numbers.layer, Vec::new());
        for first in blocks::starts(layer.input_channels, 4) {
            self.block(first, &mut words);
        }
        let (shape, words, padding) =
            (layer.shape_tokens(), array(weights, &words), self.numbers.padding(weights));
        let Descriptor { ty, value } = match &self.rescaling {
            Some(rescaling) => rescaling.finish(),
            None => self.numbers.deferred(weights),
        };
        Descriptor::new(quote!(dsp::Depthwise<#ty>), quote!(#shape, #words, #padding, #value))
    }
}
