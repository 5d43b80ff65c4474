//! The methods whose tensors are nested arrays, so that another layout is another type.
//!
//! They are `inline`, so that rustc makes no code for those that are not called.

use proc_macro2::TokenStream;
use quote::quote;

use super::{
    Code,
    interface::{bundle, places, types, variables},
    number,
    ports::{Port, nested},
    scalar,
};
use crate::list::MapEach;

/// Each port's variable passed through `function`, as one value.
pub(super) fn each_through(ports: &[Port], function: &TokenStream) -> TokenStream {
    match &variables(ports)[..] {
        [only] => quote!(#function(#only)),
        all => quote!((#(#function(#all)),*)),
    }
}

impl Code {
    pub(super) fn shaped_runs(&self) -> TokenStream {
        let (inputs, outputs) = (variables(&self.inputs), variables(&self.outputs));
        let [given, floats] = [Port::shaped as fn(&Port) -> _, Port::shaped_floats]
            .map_each(|array| types(&self.inputs, &quote!(&), array));
        let output = bundle(types(&self.outputs, &quote!(&), Port::shaped));
        let prediction = bundle(types(&self.outputs, &quote!(), Port::shaped_floats));
        let [reshaped, copied] = [quote!(rt::reshape), quote!(*rt::reshape)]
            .map_each(|function| each_through(&self.outputs, &function));
        let flat = bundle(&outputs);
        quote! {
            /// As [`run`](Self::run), with each tensor as nested arrays, less its axes of size 1.
            #[inline]
            pub fn run_shaped(&mut self, #(#inputs: #given),*) -> #output {
                let #flat = self.run(#(rt::reshape(#inputs)),*);
                #reshaped
            }

            /// As [`run_shaped`](Self::run_shaped), with `f32` for every quantised tensor.
            #[inline]
            pub fn predict_shaped(&mut self, #(#inputs: #floats),*) -> #prediction {
                let #flat = &self.predict(#(rt::reshape(#inputs)),*);
                #copied
            }
        }
    }

    /// Nothing, without a `hop`. Types cannot tell 3 steps from 3 channels, but the time axis does.
    pub(super) fn run_steps(&self) -> Option<TokenStream> {
        let (axis, (first, others)) = (self.time_axis?, self.inputs.split_first()?);
        let mut dims = first.ty.dims().to_vec();
        let hop = number(dims.remove(axis));
        let [outer, inner] =
            [&dims[..axis], &dims[axis..]].map_each(|dims| number(dims.iter().product()));
        let element = scalar::rust_type(first.ty.element);
        let (step, steps) = (nested(first.ty.element, &dims), &first.variable);
        let (names, given) = (variables(others), types(others, &quote!(&), Port::shaped));
        let (output, places) =
            (bundle(types(&self.outputs, &quote!(&), Port::shaped)), places(&self.inputs));
        let (place, places) = places.split_first()?;
        Some(quote! {
            /// As [`run_shaped`](Self::run_shaped), with the new steps one after another, as a
            /// sensor gives them, wherever the model has its time axis.
            #[inline]
            pub fn run_steps(&mut self, #steps: &[#step; #hop], #(#names: #given),*) -> #output {
                load_with(self, |#place, #(#places),*| {
                    ::microfuse::Window::<[[#element; #inner]; #outer], #hop>::new(rt::reshape(#steps))
                        .transpose_to(rt::reshape_mut(#place));
                    #(rt::copy(rt::reshape(#names), #places);)*
                });
                complete(self);
                rt::Lend::results(self)
            }
        })
    }
}
