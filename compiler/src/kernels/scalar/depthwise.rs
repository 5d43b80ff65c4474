//! Depthwise convolution of `i8`.

use std::rc::Rc;

use microfuse_contract::kernels::scalar as contract;
use quote::quote;

use super::{Scalar, channels};
use crate::kernels::{Convolution, Cost, Descriptor, Offer, quantized::Quantized, tokens::array};

pub(super) fn offer(layer: &Rc<Convolution>, core: &Scalar) -> Option<Offer> {
    Quantized::of(layer).filter(|_| layer.groups == layer.input_channels)?;
    let contract = contract::depthwise(&layer.shape())?;
    let (window, count) = (layer.window, layer.output_channels);
    let passes = count / layer.groups;
    let cost = Cost {
        call: 200,
        row: if window.output[1] > 1 { (100 + 200 * passes) * window.lines() } else { 0 },
        tile: count * (core.tap * window.taps() + 10 + core.finish) + 60 * passes,
        width: window.output[1],
        ..Cost::default()
    };
    let name = format!("{}::depthwise_s8_1x4", core.name);
    Some(Offer::new(name, contract, layer.clone(), cost.cycles(), move |layer, weights| {
        let numbers = Quantized::of(layer).expect("checked when the kernel was offered");
        let pass = |pass| (pass..count).step_by(passes);
        let mut filter = Vec::with_capacity(count * numbers.depth);
        for index in 0..passes * numbers.depth {
            let tap = index % numbers.depth;
            filter.extend(pass(index / numbers.depth).map(|channel| numbers.weights(channel)[tap]));
        }
        let (shape, filter) = (layer.shape_tokens(), array(weights, &filter));
        let channels =
            channels(&numbers, (0..passes).flat_map(pass), numbers.input_zero_point(), weights);
        let levels = numbers.levels();
        Descriptor::new(quote!(scalar::Depthwise), quote!(#shape, #filter, #channels, #levels))
    }))
}
