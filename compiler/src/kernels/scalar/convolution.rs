//! Convolution and dense layers of `i8`.

use std::rc::Rc;

use microfuse_contract::kernels::scalar as contract;
use quote::quote;

use super::{Scalar, channels};
use crate::kernels::{
    Convolution, Cost, Descriptor, Offer,
    quantized::{Quantized, output_type},
};

/// The deepest window that is worth a word of scratch for each input.
const MOST_PAIRED_DEPTH: usize = 640;

pub(super) fn offer(layer: &Rc<Convolution>, core: &Scalar) -> Option<Offer> {
    let count = layer.output_channels;
    let pairs = layer.window.output != [1, 1] && layer.depth() <= MOST_PAIRED_DEPTH && count > 2;
    let suits = |&lanes: &usize| 2 * count > lanes && layer.pads_cheaply(lanes, 1);
    let (pixels, lanes) = match pairs {
        true => (2, 4),
        false => (1, [8, 2].into_iter().find(suits).unwrap_or(1)),
    };
    let contract = contract::convolution(&layer.shape(), pixels, lanes)?;
    let name = format!("{}::gemm_u8_{pixels}x{lanes}", core.name);
    let cycles = cost(layer, pixels, lanes, core).cycles();
    Some(Offer::new(name, contract, layer.clone(), cycles, move |layer, weights| {
        let numbers = Quantized::or_sums(layer).expect("checked when the kernel was offered");
        let filter = weights.slice(quote!(u32), pack(&numbers, count, lanes));
        let (shape, levels, output) = (layer.shape_tokens(), numbers.levels(), output_type(layer));
        let channels = channels(&numbers, 0..count, -128, weights);
        // That zero point marks the output of a ReLU, or else an image, which has few channels.
        let sparse = numbers.input_zero_point() == -128 && layer.input_channels > 4;
        Descriptor::new(
            quote!(scalar::Convolution<#output, #pixels>),
            quote!(#shape, #filter, #channels, #levels, #lanes, #sparse),
        )
    }))
}

fn cost(layer: &Convolution, pixels: usize, lanes: usize, core: &Scalar) -> Cost {
    let (window, depth, count) = (&layer.window, layer.depth(), layer.output_channels);
    let (step, gather) = match (pixels, layer.shape().direct_step()) {
        (2, Some(_)) => (core.pair_step, 8 * depth + 80),
        (2, None) => (core.pair_step, 8 * depth + 16 * window.size[0] + 240),
        (_, Some(_)) => (core.product * lanes + 4, 7 * depth),
        (_, None) => (core.product * lanes + 4, 16 * depth),
    };
    let products = count.div_ceil(lanes) * (step * depth + 60);
    Cost {
        call: 250,
        row: if window.output[1] > 1 { 100 * window.lines() } else { 0 },
        tile: products + 200 * count.div_ceil(32) + pixels * (gather + count * core.finish),
        width: window.output[1],
        tile_pixels: pixels,
    }
}

fn pack(layer: &Quantized, count: usize, lanes: usize) -> Vec<u8> {
    let mut bytes = vec![0; (count.next_multiple_of(lanes) * layer.depth).next_multiple_of(4)];
    for channel in 0..count {
        let mut at = channel / lanes * lanes * layer.depth + channel % lanes;
        for &weight in layer.weights(channel) {
            bytes[at] = weight as u8 ^ 0x80;
            at += lanes;
        }
    }
    bytes
}
