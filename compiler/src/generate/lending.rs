//! The methods that lend the input buffer, and what the runtime's `LentInput` needs to run on it.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{
    Code,
    interface::{bundle, types, variables},
    ports::Port,
    shaped::each_through,
};
use crate::list::MapEach;

impl Code {
    /// Items beside the struct's main `impl`.
    pub(super) fn lending(&self, name: &Ident) -> TokenStream {
        let names = variables(&self.inputs);
        let (inputs, outputs) = (bundle(&names), bundle(variables(&self.outputs)));
        let [flat, shaped] = [Port::array as fn(&Port) -> _, Port::shaped]
            .map_each(|array| bundle(types(&self.inputs, &quote!(&'a mut), array)));
        let results = bundle(types(&self.outputs, &quote!(&'a), Port::shaped));
        let shaped_inputs = each_through(&self.inputs, &quote!(rt::reshape_mut));
        let shaped_outputs = each_through(&self.outputs, &quote!(rt::reshape));
        let (takes, [mark, check]) = (self.takes(), self.fill_checks(name));
        let (finish, run_async) =
            (self.lifecycle.finish_async(), self.lifecycle.execute_async(&quote!(model)));
        let run_steps = self.run_steps();
        quote! {
            impl #name {
                /// Lends the input buffer, say to a peripheral. Fill all of it, and then run it once.
                #[inline]
                pub fn lend_input(&mut self) -> ::microfuse::LentInput<'_, Self> { rt::lend(self) }

                /// As [`lend_input`](Self::lend_input), but yields to other tasks if a model with
                /// state has a dropped run to finish first.
                #[inline]
                pub async fn lend_input_async(&mut self) -> ::microfuse::LentInput<'_, Self> {
                    #finish
                    rt::lend(self)
                }

                #run_steps
            }

            impl rt::Lend for #name {
                type Flat<'a> = #flat;
                type Shaped<'a> = #shaped;
                type Results<'a> = #results;
                type Profile = ::microfuse::Profile<{ #name::KERNELS }>;

                #[inline(always)]
                fn vacate(model: &mut Self) { load_with(model, |#(#names),*| { #mark }); }

                #[inline(always)]
                fn flat(model: &mut Self) -> Self::Flat<'_> {
                    let arena = rt::arena_mut(&mut model.__memory);
                    #takes
                    #inputs
                }

                #[inline(always)]
                fn shaped(model: &mut Self) -> Self::Shaped<'_> {
                    let #inputs = rt::Lend::flat(model);
                    #shaped_inputs
                }

                #[inline(always)]
                fn check(model: &mut Self) {
                    let #inputs = rt::Lend::flat(model);
                    #check
                }

                #[inline(always)]
                fn execute(model: &mut Self) { complete(model); }

                #[inline]
                async fn execute_async(model: &mut Self) { #run_async }

                fn execute_profiled(model: &mut Self, profile: &mut Self::Profile, clock: impl ::core::ops::FnMut() -> u32) {
                    rt::run_profiled(SCHEDULE, rt::arena_mut(&mut model.__memory), profile, clock);
                }

                #[inline(always)]
                fn results(model: &Self) -> Self::Results<'_> {
                    let #outputs = results(model);
                    #shaped_outputs
                }
            }
        }
    }
}
