//! The target as the runtime's build script found it, and the `kernels` option's say in it.

use microfuse_compiler::Target;
use microfuse_contract::target::{Family, Processor};
use proc_macro2::Span;
use syn::{
    LitBool, LitInt, LitStr, Result,
    parse::{Parse, ParseStream},
};

/// The fields of a [`Processor`].
pub(crate) struct Platform {
    triple: String,
    features: u8,
    coprocessor_on: bool,
}

impl Parse for Platform {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self {
            triple: input.parse::<LitStr>()?.value(),
            features: input.parse::<LitInt>()?.base10_parse()?,
            coprocessor_on: input.parse::<LitBool>()?.value,
        })
    }
}

impl Platform {
    pub fn target(&self, kernels: Option<&LitStr>) -> Result<Target> {
        let Self { ref triple, features, coprocessor_on } = *self;
        let wanted = kernels.and_then(|name| Family::named(&name.value()));
        Target::choose(Processor { triple, features, coprocessor_on }, wanted).map_err(|error| {
            syn::Error::new(kernels.map_or_else(Span::call_site, LitStr::span), error)
        })
    }
}
