//! Offers of pooling and of sums over pixels, whose kernels are built alike in every back end.

use microfuse_contract::kernels::Contract;
use quote::{format_ident, quote};

use super::{Cost, Descriptor, Offer, Pooling, tokens::shape};

/// The `Pooling` of the runtime's module `backend`, given its contract and its cycles.
pub(super) fn pooling(layer: &Pooling, backend: &str, contract: Contract, cost: Cost) -> Offer {
    let (module, mean) = (format_ident!("{backend}"), layer.is_mean());
    let name = format!("{backend}::{}_pool_s8", if mean { "mean" } else { "max" });
    Offer::new(name, contract, layer.clone(), cost.cycles(), move |layer, _| {
        let (shape, min, max) = (shape(layer.shape()), layer.min, layer.max);
        Descriptor::new(quote!(#module::Pooling<#mean>), quote!(#shape, #min, #max))
    })
}

/// The `ChannelSums` of the runtime's module `backend`, given its cycles for a `call` and a `row`.
pub(super) fn channel_sums(backend: &str, call: usize, row: usize) -> Offer {
    let (name, module) = (format!("{backend}::channel_sums_s8"), format_ident!("{backend}"));
    let cycles = Cost { call, row, ..Cost::default() }.cycles();
    Offer::new(name, Contract::FREE, module, cycles, |module, _| {
        Descriptor::new(quote!(#module::ChannelSums), quote!())
    })
}
