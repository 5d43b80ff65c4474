//! Depthwise convolution of `i8`.

use std::{array, rc::Rc};

use microfuse_contract::kernels::helium as contract;
use quote::quote;

use super::scales;
use crate::kernels::{
    Convolution, Cost, Descriptor, MOST_CHECKED, Offer, quantized::Quantized, tokens::Element,
};

/// With 16 outputs each or more, channels are better off as groups of a convolution.
pub(super) fn suits(layer: &Convolution) -> bool {
    let depthwise = layer.groups > 1 && layer.groups == layer.input_channels;
    depthwise
        && layer.output_channels < 16 * layer.groups
        && contract::depthwise(&layer.shape(), 1).is_some()
}

pub(super) fn offer(layer: &Rc<Convolution>) -> Option<Offer> {
    let (window, channels) = (layer.window, layer.output_channels);
    let (multiplier, fold) = (channels / layer.groups, contract::most_fold(&layer.shape()));
    let (shared, ragged) = (multiplier > 1, !channels.is_multiple_of(16));
    if shared && channels > MOST_CHECKED {
        return None;
    }
    let contract = contract::depthwise(&layer.shape(), fold)?;
    let ties = scales::needs_ties(&Quantized::of(layer)?)?;

    let vectors = window.clipped(1) + (window.output[1] - window.clipped(1)).div_ceil(fold);
    let tap = if shared { 16 } else { 10 + usize::from(ragged) };
    let block = 60 + tap * window.taps();
    let cost = Cost {
        call: 120 + window.lines() * (190 + 16 * window.taps()),
        row: vectors * (channels.div_ceil(16) * block + 6) + 8 * window.lines(),
        ..Cost::default()
    };
    let name = "helium::depthwise_s8_1x16";
    Some(Offer::new(name, contract, layer.clone(), cost.cycles(), move |layer, weights| {
        let numbers = Quantized::of(layer).expect("checked when the kernel was offered");
        let filter = weights.slice(quote!(u32), pack(&numbers, channels, fold, ties));
        let lanes =
            if shared { weights.offsets(&lanes(channels, multiplier)) } else { quote!(&[]) };
        let (shape, levels) = (layer.shape_tokens(), numbers.levels());
        Descriptor::new(
            quote!(helium::Depthwise<#ragged, #ties, #shared>),
            quote!(#shape, #filter, #lanes, #levels, #fold),
        )
    }))
}

/// For each block, the input of each lane and then that of the next block, counted from its first.
fn lanes(channels: usize, multiplier: usize) -> Vec<u32> {
    let mut words = Vec::new();
    for first in (0..channels).step_by(16) {
        let inputs_to = |channel: usize| channel / multiplier - first / multiplier;
        let lanes: [u8; 16] =
            array::from_fn(|lane| inputs_to((first + lane).min(channels - 1)) as u8);
        words.extend(lanes.as_chunks().0.iter().map(|&four| u32::from_le_bytes(four)));
        words.push(inputs_to(channels.min(first + 16)) as u32);
    }
    words
}

fn pack(layer: &Quantized, channels: usize, fold: usize, ties: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    for first in (0..channels).step_by(16) {
        let lanes: [usize; 16] =
            array::from_fn(|lane| if fold > 1 { lane % channels } else { first + lane });
        let biases = lanes.map(|channel| layer.bias(channel, 0));
        let append_biases = |odd: usize, shift: u32, bytes: &mut Vec<u8>| {
            for lane in (odd..16).step_by(2) {
                ((biases[lane] >> shift) as i16).append_to(bytes);
            }
        };
        append_biases(0, 0, &mut bytes);
        append_biases(1, 0, &mut bytes);
        for tap in 0..layer.depth {
            bytes.extend(lanes.map(|channel| *layer.weights(channel).get(tap).unwrap_or(&0) as u8));
        }
        for odd in 0..2 {
            append_biases(odd, 16, &mut bytes);
            for start in [odd, odd + 2] {
                let four = array::from_fn(|index| lanes[start + 4 * index]);
                scales::append(layer, four, ties, &mut bytes);
            }
        }
    }
    bytes
}
