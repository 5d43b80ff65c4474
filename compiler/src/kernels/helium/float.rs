//! Convolution, depthwise and dense layers of `f32`.

use std::rc::Rc;

use microfuse_contract::kernels::helium as contract;
use quote::quote;

use crate::kernels::{Convolution, Cost, Descriptor, Offer, floats::Floats, tokens::array};

pub(super) fn offer(layer: &Rc<Convolution>) -> Option<Offer> {
    let (window, channels) = (&layer.window, layer.output_channels);
    let mut cost = Cost { call: 80, width: window.output[1], ..Cost::default() };
    let (name, contract, ty, lanes) = if layer.is_depthwise() {
        cost.row = 130 * window.lines();
        cost.tile = channels.div_ceil(4) * (28 + 9 * window.size[0] + 5 * window.taps());
        (
            "helium::depthwise_f32_1x4",
            contract::float_depthwise(&layer.shape())?,
            quote!(helium::FloatDepthwise),
            4,
        )
    } else if layer.groups == 1 && layer.pads_cheaply(8, 4) {
        let blocks = channels.div_ceil(8);
        cost.tile = 35 + blocks * (25 + 5 * window.size[0] + 4 * layer.depth());
        // On average every other region leaves a pixel without a partner, a quarter slower.
        cost.call += window.lines() * (80 + cost.tile / 8);
        (
            "helium::conv_f32_2x8",
            contract::float_convolution(&layer.shape())?,
            quote!(helium::FloatConvolution),
            8,
        )
    } else {
        return None;
    };
    Some(Offer::new(name, contract, layer.clone(), cost.cycles(), move |layer, weights| {
        let floats = Floats::of(layer).expect("checked when the kernel was offered");
        let filter = array(weights, &floats.padded_blocks(lanes));
        let (shape, bounds) = (layer.shape_tokens(), floats.bounds());
        Descriptor::new(ty.clone(), quote!(#shape, #filter, #bounds))
    }))
}
