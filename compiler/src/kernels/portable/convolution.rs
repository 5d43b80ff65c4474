//! Convolutions in any arithmetic, a block of output channels at a time.

use std::rc::Rc;

use microfuse_contract::kernels::portable as contract;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::{
    fixed_point::Rounding,
    kernels::{
        Arithmetic, Convolution, Cost, Descriptor, Offer, Requantization, Weights,
        blocks::Blocks,
        tokens::{Element, array, float},
    },
    list::IntoList,
};

/// The kernel for `layer`, with wide blocks if the target has `vectors`.
pub(super) fn offer(layer: &Rc<Convolution>, vectors: bool) -> Option<Offer> {
    if let Arithmetic::Int8 { input_zero_point, output, .. } = &layer.arithmetic
        && (i8::try_from(*input_zero_point).is_err()
            || output.iter().any(|o| o.rounding != Rounding::Twice))
    {
        return None;
    }
    let depthwise = layer.is_depthwise();
    let widths: &[usize] = if vectors { &[16, 4] } else { &[4] };
    let blocks = |lanes| Blocks::new(layer, depthwise, lanes);
    // An overlapping last block repeats weights and work, which must stay under a quarter.
    let suits = |&Blocks { span, lanes, .. }: &Blocks| {
        lanes <= span && span.next_multiple_of(lanes) * 4 <= span * 5
    };
    let blocks = widths.iter().copied().map(blocks).find(suits).unwrap_or(blocks(1));
    let (shape, lanes) = (layer.shape(), blocks.lanes);
    let (element, weight_bytes) = match layer.arithmetic {
        Arithmetic::Int8 { .. } => ("s8", 1),
        Arithmetic::Int16 { .. } => ("s16", 1),
        Arithmetic::Float { .. } => ("f32", 4),
    };
    let (operation, contract) = match depthwise {
        true => ("depthwise", contract::depthwise(&shape, lanes, weight_bytes)?),
        false => ("conv", contract::convolution(&shape, layer.groups, lanes, weight_bytes)?),
    };
    let block = 25 * shape.taps() + layer.depth() * (5 + 3 * lanes) + 40 * lanes;
    let cost =
        Cost { call: 100, tile: blocks.count() * block, width: shape.output[1], ..Cost::default() };
    let name = format!("portable::{operation}_{element}_1x{lanes}");
    let blocked = Blocked { layer: layer.clone(), depthwise, blocks };
    Some(Offer::new(name, contract, blocked, cost.cycles(), Blocked::emit))
}

struct Blocked {
    layer: Rc<Convolution>,
    depthwise: bool,
    blocks: Blocks,
}

impl Blocked {
    fn emit(&self, weights: &mut Weights) -> Descriptor {
        let (Descriptor { ty, value }, [filter, bias]) = self.numbers(weights);
        let (shape, groups) = (self.layer.shape_tokens(), self.layer.groups);
        let (kernel, groups) = match self.depthwise {
            true => (quote!(Depthwise), quote!()),
            false => (quote!(Convolution), quote!(#groups,)),
        };
        let lanes = Literal::usize_unsuffixed(self.blocks.lanes);
        Descriptor::new(
            quote!(portable::#kernel<#ty, #lanes>),
            quote!(#shape, #groups #filter, #bias, #value),
        )
    }

    fn filter<T: Element>(&self, filter: &[T], weights: &mut Weights) -> TokenStream {
        array(weights, &self.blocks.interleave(filter, None))
    }

    /// The runtime's `Arithmetic`, then the filter and the bias.
    fn numbers(&self, weights: &mut Weights) -> (Descriptor, [TokenStream; 2]) {
        let path = quote!(rt::kernels::portable);
        let (name, fields, filter, bias) = match &self.layer.arithmetic {
            Arithmetic::Int8 { filter, bias, input_zero_point, output } => {
                let zero_point = *input_zero_point as i8;
                let sums = quote!({ input_zero_point: #zero_point });
                let (name, fields) = match output.as_ref().map(|o| requantization(o, weights)) {
                    Some(output) => (quote!(Int8), quote!((#path::Int8Sums #sums, #output))),
                    None => (quote!(Int8Sums), sums),
                };
                let filter = self.filter(filter, weights);
                (name, fields, filter, array(weights, bias))
            }
            Arithmetic::Int16 { filter, bias, output } => {
                let narrow: Vec<_> = bias.iter().map(|&bias| bias as i32).into_list();
                let (name, bias) = match output.rounding {
                    Rounding::Wide => (quote!(Int16Wide), array(weights, bias)),
                    Rounding::Twice => (quote!(Int16::<true>), array(weights, &narrow)),
                    Rounding::Once => (quote!(Int16::<false>), array(weights, &narrow)),
                };
                let output = requantization(output, weights);
                (name, quote!((#output)), self.filter(filter, weights), bias)
            }
            Arithmetic::Float { filter, bias, min, max } => {
                let (min, max, filter) = (float(*min), float(*max), self.filter(filter, weights));
                let fields = quote!({ min: #min, max: #max });
                (quote!(Float), fields, filter, array(weights, bias))
            }
        };
        let (ty, value) = (quote!(#path::#name), quote!(#path::#name #fields));
        (Descriptor { ty, value }, [filter, bias])
    }
}

fn requantization(output: &Requantization, weights: &mut Weights) -> TokenStream {
    let Requantization { multipliers, zero_point, min, max, .. } = output;
    let shared = multipliers.iter().all(|m| *m == multipliers[0]);
    let distinct = &multipliers[..if shared { 1 } else { multipliers.len() }];
    let (mantissas, shifts): (Vec<_>, Vec<_>) =
        distinct.iter().map(|m| (m.mantissa, m.shift.clamp(-31, 30) as i8)).unzip();
    let (mantissas, shifts) = (array(weights, &mantissas), array(weights, &shifts));
    quote!(rt::kernels::portable::Requantization {
        mantissas: #mantissas, shifts: #shifts, zero_point: #zero_point, min: #min, max: #max
    })
}
