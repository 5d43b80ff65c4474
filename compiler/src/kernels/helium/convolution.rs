//! Convolution and dense layers of `i8`.

use std::{num::NonZero, ops::Range, rc::Rc};

use microfuse_contract::kernels::helium::{self as contract, RESIDENT_STEPS};
use quote::quote;

use super::scales;
use crate::{
    kernels::{
        Convolution, Cost, Descriptor, Offer,
        quantized::{Quantized, output_type},
        tokens::Element,
    },
    list::{IntoList, MapEach},
};

/// Scratch to aim for, for each pixel of a tile: a batch takes some hundred cycles to start.
const BATCH_BYTES: usize = 640;

pub(super) fn offers(layer: &Rc<Convolution>) -> Vec<Offer> {
    // Pairs are faster on deep layers, unless a band has one pixel or scratch is short.
    let pairs = layer.depth() > 16 * RESIDENT_STEPS && layer.window.output != [1, 1];
    let tiles: &[usize] = if pairs { &[2, 1] } else { &[1] };
    tiles.iter().filter_map(|&pixels| offer(layer, pixels)).into_list()
}

fn offer(layer: &Rc<Convolution>, pixels: usize) -> Option<Offer> {
    let numbers = Quantized::or_sums(layer).filter(|_| layer.pads_cheaply(4, 1))?;
    let (shape, ties) = (layer.shape(), scales::needs_ties(&numbers)?);
    let slots = match contract::direct_step(&shape, layer.groups) {
        Some(_) => 0,
        None => (BATCH_BYTES / layer.depth().next_multiple_of(4)).max(1) * pixels,
    };
    let contract = contract::convolution(&shape, layer.groups, numbers.keeps_sums(), slots)?;
    let (name, cycles) =
        (format!("helium::gemm_s8_{pixels}x4"), cost(layer, pixels, slots).cycles());
    Some(Offer::new(name, contract, layer.clone(), cycles, move |layer, weights| {
        let numbers = Quantized::or_sums(layer).expect("checked when the kernel was offered");
        let (groups, mut filter) = (layer.groups, Vec::new());
        let count = layer.output_channels / groups;
        for first in (0..layer.output_channels).step_by(count) {
            append_group(&numbers, first..first + count, pixels, ties, &mut filter);
        }
        filter.resize(filter.len() + 4 * contract::SPARE_WORDS, 0);
        let (shape, filter) = (layer.shape_tokens(), weights.slice(quote!(u32), filter));
        let (output, levels) = (output_type(layer), numbers.levels());
        let (steps, ragged) = (contract::routine_steps(layer.depth()), !count.is_multiple_of(4));
        Descriptor::new(
            quote!(helium::Convolution<#output, #pixels, #steps, #ragged, #ties>),
            quote!(#shape, #groups, #filter, #levels, #slots),
        )
    }))
}

fn cost(layer: &Convolution, pixels: usize, slots: usize) -> Cost {
    let (window, steps) = (&layer.window, layer.depth().div_ceil(16));
    let block = match pixels {
        2 => 16 * steps + 36,
        _ if steps <= RESIDENT_STEPS => 8 * steps + 13,
        _ => 10 * steps + 9,
    };
    let mut cost = Cost {
        call: 130,
        tile: (layer.output_channels / layer.groups).div_ceil(4) * block + 16,
        width: window.output[1],
        tile_pixels: pixels,
        ..Cost::default()
    };
    if let Some(slots) = NonZero::new(slots) {
        let solid = layer.groups == 1 && window.dilation[1] == 1;
        let runs = if solid { 1 } else { window.size[1] };
        let vectors = window.size[0] * runs * (layer.depth() / window.size[0] / runs).div_ceil(16);
        let start = 25 + 45 * runs + 10 * vectors;
        cost.call += 130 + start;
        cost.tile += pixels * (5 * vectors + (start + 50) / slots);
        cost.row = if cost.width > 1 { window.lines() * (start + 80) } else { 0 };
    }
    cost.call *= layer.groups;
    cost.row *= layer.groups;
    cost.tile *= layer.groups;
    cost
}

/// The spare lanes of a last block hold the next group's channels, whose results are not stored.
fn append_group(
    layer: &Quantized,
    channels: Range<usize>,
    pixels: usize,
    ties: bool,
    bytes: &mut Vec<u8>,
) {
    for first in channels.step_by(4) {
        for together in [first, first + 2, first + 1, first + 3].chunks(4 / pixels) {
            for &channel in together {
                layer.bias(channel, 0).append_to(bytes);
            }
            for step in (0..layer.depth).step_by(16) {
                for &channel in together {
                    let (weights, start) = (layer.weights(channel), bytes.len());
                    bytes.resize(start + 16, 0);
                    for index in step..weights.len().min(step + 16) {
                        bytes[start + index - step] = weights[index] as u8;
                    }
                }
            }
        }
        if !layer.keeps_sums() {
            scales::append(layer, [0, 1, 2, 3].map_each(|lane| first + lane), ties, bytes);
        }
    }
}
