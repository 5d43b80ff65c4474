//! Kernels for x86-64.
//!
//! Costs are rough cycles of a core with two AVX2 multipliers.

use std::rc::Rc;

use microfuse_contract::kernels::x86::{self as contract, Layout};
use proc_macro2::TokenStream;
use quote::quote;

use super::{
    Arithmetic, Backend, Convolution, Cost, Descriptor, Layer, Offer, Weights,
    floats::Floats,
    quantized::{Quantized, halved_addition},
    tokens::Element,
};

/// The back end.
pub(super) struct X86;

impl Backend for X86 {
    fn offers(&self, layer: &Layer) -> Vec<Offer> {
        Vec::from_iter(match layer {
            Layer::Convolution(layer) => convolution(layer),
            Layer::Addition(layer) => halved_addition(layer, "x86", 30, 1),
            _ => None,
        })
    }
}

fn convolution(layer: &Rc<Convolution>) -> Option<Offer> {
    if let Arithmetic::Float { .. } = layer.arithmetic {
        return gemm(layer, Layout::FLOAT, "f32", quote!(Float));
    }
    match (Quantized::or_sums(layer)?.keeps_sums(), layer.groups) {
        (true, _) => gemm(layer, Layout::INT8_SUMS, "s8", quote!(Int8Sums)),
        (false, 1) => gemm(layer, Layout::INT8, "s8", quote!(Int8)),
        (false, _) => depthwise(layer),
    }
}

fn gemm(
    layer: &Rc<Convolution>,
    layout: Layout,
    element: &str,
    numbers: TokenStream,
) -> Option<Offer> {
    let suits = layer.groups == 1 && layer.pads_cheaply(8, 1);
    let contract = contract::convolution(&layer.shape(), layout).filter(|_| suits)?;
    let (window, words) = (layer.window, layer.depth().div_ceil(layout.per_word));
    let tile =
        layer.output_channels.div_ceil(8) * (5 + words * 5 / 8) + 4 * window.size[0] + words / 8;
    let cost = Cost {
        // Up to three pixels of a call are left out of a tile, and take a third longer.
        call: 60 + tile / 2,
        row: if window.output[1] > 1 { 20 * window.lines() } else { 0 },
        tile,
        width: window.output[1],
        ..Cost::default()
    };
    let (name, numbers) = (format!("x86::gemm_{element}_4x16"), quote!(rt::kernels::x86::#numbers));
    Some(Offer::new(name, contract, layer.clone(), cost.cycles(), move |layer, weights| {
        let (shape, (filter, limits)) = (layer.shape_tokens(), pack(layer, weights));
        Descriptor::new(
            quote!(x86::Convolution<#numbers>),
            quote!(#shape, #filter, #numbers(#limits)),
        )
    }))
}

fn depthwise(layer: &Rc<Convolution>) -> Option<Offer> {
    let contract = contract::depthwise(&layer.shape()).filter(|_| layer.is_depthwise())?;
    let window = layer.window;
    let cost = Cost {
        call: 60,
        row: if window.output[1] > 1 { 40 * window.lines() } else { 0 },
        tile: layer.output_channels.div_ceil(8) * (6 + window.taps()),
        width: window.output[1],
        ..Cost::default()
    };
    let name = "x86::depthwise_s8_1x16";
    Some(Offer::new(name, contract, layer.clone(), cost.cycles(), |layer, weights| {
        let (shape, (filter, levels)) = (layer.shape_tokens(), pack(layer, weights));
        Descriptor::new(quote!(x86::Depthwise), quote!(#shape, #filter, #levels))
    }))
}

/// The filter, and the fields of the runtime's `Numbers`.
fn pack(layer: &Convolution, weights: &mut Weights) -> (TokenStream, TokenStream) {
    let mut bytes = Vec::new();
    let limits = if let Some(floats) = Floats::of(layer) {
        for value in floats.padded_blocks(8) {
            value.append_to(&mut bytes);
        }
        floats.bounds()
    } else {
        let numbers = Quantized::or_sums(layer).expect("checked when the kernel was offered");
        for first in (0..layer.output_channels).step_by(8) {
            append_block(&numbers, first, &mut bytes);
        }
        numbers.levels()
    };
    (weights.slice(quote!(i32), bytes), limits)
}

fn append_block(layer: &Quantized, first: usize, bytes: &mut Vec<u8>) {
    let channels = || first..first + 8;
    channels().for_each(|channel| layer.bias(channel, 0).append_to(bytes));
    let start = bytes.len();
    bytes.resize(start + 16 * layer.depth.div_ceil(2), 0);
    for lane in 0..8 {
        for (index, &weight) in layer.weights(first + lane).iter().enumerate() {
            bytes[start + index / 2 * 16 + 2 * lane + index % 2] = weight as u8;
        }
    }
    if !layer.keeps_sums() {
        channels().for_each(|channel| layer.multiplier(channel).0.append_to(bytes));
        channels().for_each(|channel| layer.multiplier(channel).1.append_to(bytes));
    }
}
