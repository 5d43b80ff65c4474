//! Depthwise convolution of `i8`.

use std::{array, rc::Rc};

use quote::quote;

use super::scales;
use crate::kernels::{
    Candidates, Convolution, MOST_CHECKED,
    quantized::Quantized,
    tokens::Element,
    tuned::{Cost, Tuned},
};

/// The most taps for which a coarse sum identifies the exact one.
const MOST_TAPS: usize = 126;

pub(super) fn candidates(layer: &Rc<Convolution>) -> Option<Candidates> {
    let (window, channels) = (layer.window, layer.output_channels);
    let multiplier = channels / layer.groups;
    // With that many outputs each, channels are better off as groups of a convolution.
    if multiplier >= 16 || window.taps() > MOST_TAPS {
        return super::convolution::candidates(layer);
    }
    let shared = multiplier > 1;
    if shared && channels > MOST_CHECKED {
        return None;
    }
    let ties = scales::needs_ties(&Quantized::of(layer)?)?;
    let fold = if window.stride[1] == 1 && multiplier == 1 { (16 / channels).max(1) } else { 1 };
    let (ragged, layer) = (!channels.is_multiple_of(16), layer.clone());

    let vectors = window.clipped(1) + (window.output[1] - window.clipped(1)).div_ceil(fold);
    let tap = if shared { 16 } else { 10 + usize::from(ragged) };
    let block = 60 + tap * window.taps();
    let kernel = Tuned {
        name: "helium::depthwise_s8_1x16".into(),
        ty: quote!(helium::Depthwise<#ragged, #ties, #shared>),
        arguments: Box::new(move |weights| {
            let numbers = Quantized::of(&layer).expect("checked when the kernel was offered");
            let filter = weights.slice(quote!(u32), pack(&numbers, channels, fold, ties));
            let lanes =
                if shared { weights.offsets(&lanes(channels, multiplier)) } else { quote!(&[]) };
            let (shape, levels) = (layer.shape_tokens(), numbers.levels());
            quote!(#shape, #filter, #lanes, #levels, #fold)
        }),
        cost: Cost {
            call: 120 + window.lines() * (190 + 16 * window.taps()),
            row: vectors * (channels.div_ceil(16) * block + 6) + 8 * window.lines(),
            scratch: 8 * (window.taps() + 1),
            ..Cost::default()
        },
    };
    Some(vec![Rc::new(kernel)])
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
