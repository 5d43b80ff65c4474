//! `f32` layers, tiled for the 32 registers of a scalar floating-point unit.

use std::rc::Rc;

use microfuse_contract::kernels::dsp::{self as contract, FLOAT_PIXELS as PIXELS, Layout};
use proc_macro2::Literal;
use quote::quote;

use super::depthwise::list_cycles;
use crate::{
    kernels::{
        Convolution, Descriptor, Offer, Weights, blocks::Blocks, floats::Floats, tokens::array,
    },
    list::IntoList,
};

/// The kernel with the best size of block.
pub(super) fn offer(layer: &Rc<Convolution>) -> Option<Offer> {
    let (shape, depthwise) = (layer.shape(), layer.is_depthwise() && layer.groups >= 4);
    let sized = |&lanes: &usize| {
        let float =
            Float { layer: layer.clone(), blocks: Blocks::new(layer, depthwise, lanes), depthwise };
        let (operation, contract) = match depthwise {
            true => ("depthwise", contract::depthwise(&shape, Layout::float(lanes))?),
            false => {
                ("conv", contract::float_convolution(&shape, layer.groups, lanes, float.is_wide())?)
            }
        };
        let pixels = if float.is_wide() { PIXELS } else { 1 };
        let name = format!("dsp::{operation}_f32_{pixels}x{lanes}");
        Some(Offer::new(name, contract, float, Float::cycles, Float::emit))
    };
    let sizes: &[usize] = if depthwise { &[4, 8] } else { &[1, 2, 3, 4] };
    sizes.iter().filter_map(sized).min_by_key(|offer| offer.cycles(shape.output[0]))
}

struct Float {
    layer: Rc<Convolution>,
    blocks: Blocks,
    /// Whether blocks run across the groups, of which each has one channel.
    depthwise: bool,
}

impl Float {
    fn is_wide(&self) -> bool {
        let [rows, columns] = self.layer.window.output;
        !self.depthwise && rows * columns >= PIXELS
    }

    /// Cycles for a tile of `pixels`.
    fn tile_cycles(&self, pixels: usize) -> u64 {
        let (layer, channels, taps) = (&self.layer, self.blocks.lanes, self.layer.window.taps());
        let block = if self.depthwise {
            taps * (9 + 4 * channels) + 2 * channels + 8
        } else {
            let inputs = layer.input_channels / layer.groups;
            let step = 1 + pixels + channels + 2 * pixels * channels;
            let tap = 12 + 2 * pixels + inputs * step + (inputs / 4 + inputs % 4) * (5 + pixels);
            taps * tap + 12 + 2 * pixels * channels
        };
        let lists = if self.depthwise { 0 } else { pixels * list_cycles(&layer.window) };
        (100 + lists + 10 * pixels * layer.output_channels) as u64
            + self.blocks.count() as u64 * block as u64
    }

    fn cycles(&self, rows: usize) -> u64 {
        let pixels = rows * self.layer.window.output[1];
        let tiles = if self.is_wide() { pixels / PIXELS } else { 0 };
        150 + tiles as u64 * self.tile_cycles(PIXELS)
            + (pixels - tiles * PIXELS) as u64 * self.tile_cycles(1)
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let layer = &self.layer;
        let floats = Floats::of(layer).expect("checked when the kernel was offered");
        let packed = self.blocks.interleave(floats.filter, Some(floats.bias));
        let (path, shape, bounds) =
            (quote!(rt::kernels::dsp), layer.shape_tokens(), floats.bounds());
        let bounds = quote!(#path::Bounds(#bounds));
        let channels = Literal::usize_unsuffixed(self.blocks.lanes);
        let padded = self.depthwise || layer.shape().is_padded();
        let padding = match padded {
            true => array(weights, &vec![0f32; layer.input_channels]),
            false => quote!(&[]),
        };
        if self.depthwise {
            let words =
                array(weights, &packed.iter().map(|weight| weight.to_bits()).into_list::<Vec<_>>());
            return Descriptor::new(
                quote!(dsp::Depthwise<#path::FloatLanes<#channels>>),
                quote!(#shape, #words, #padding, #path::FloatLanes(#bounds)),
            );
        }
        let (groups, wide, packed) = (layer.groups, self.is_wide(), array(weights, &packed));
        Descriptor::new(
            quote!(dsp::FloatConvolution<#channels, #wide>),
            quote!(#shape, #groups, #packed, #padding, #bounds),
        )
    }
}
