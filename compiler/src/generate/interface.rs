//! The struct that users see, and its methods.
//!
//! Private methods and types start with `__`, so that they clash with none of the user's.

use std::iter::zip;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::{Code, number, ports::Port};
use crate::wording::thousands;

/// One item by itself, and any other number as a tuple.
fn bundle<T: ToTokens>(items: impl IntoIterator<Item = T>) -> TokenStream {
    match &Vec::from_iter(items)[..] {
        [only] => quote!(#only),
        items => quote!((#(#items),*)),
    }
}

fn variables(ports: &[Port]) -> Vec<&Ident> {
    ports.iter().map(|port| &port.variable).collect()
}

/// Variables for the ports' own bytes, where the others hold the caller's.
fn places(ports: &[Port]) -> Vec<Ident> {
    ports.iter().map(|port| format_ident!("{}_place", port.variable)).collect()
}

/// `prefix` in front of each port's `array`.
fn types(
    ports: &[Port],
    prefix: &TokenStream,
    array: fn(&Port) -> TokenStream,
) -> Vec<TokenStream> {
    ports.iter().map(array).map(|array| quote!(#prefix #array)).collect()
}

impl Code {
    pub fn items(
        &self,
        attributes: &TokenStream,
        visibility: &TokenStream,
        name: &Ident,
    ) -> TokenStream {
        let (inputs, outputs) = (format_ident!("{name}Inputs"), format_ident!("{name}Outputs"));
        let named = [(&inputs, &self.inputs, "inputs"), (&outputs, &self.outputs, "outputs")];
        let named = named.map(|(record, ports, side)| {
            named_struct(visibility, record, ports, &format!(" The {side} of `{name}::run_named`."))
        });
        let (docs, ram_bytes, internals) = (self.docs(), number(self.ram_bytes), &self.internals);
        let methods = [
            self.constants(),
            self.lifecycle(),
            self.runs(),
            self.run_named(&inputs, &outputs),
            self.predictions(),
            self.stepwise_runs(),
            self.self_test.clone().unwrap_or_default(),
        ];
        let (model, text) = (self.model_impl(name), name.to_string());
        quote! {
            #attributes
            #(#[doc = #docs])*
            #visibility struct #name { arena: ::microfuse::__rt::Arena<#ram_bytes> }

            #(#named)*

            #[allow(unused, unreachable_pub, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
            const _: () = {
                use ::core::option::Option::{None, Some};
                use ::microfuse::__rt as rt;

                impl #name { #(#methods)* }

                #model

                impl ::core::default::Default for #name {
                    fn default() -> Self { Self::new() }
                }

                impl ::core::fmt::Debug for #name {
                    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                        f.debug_struct(#text).finish_non_exhaustive()
                    }
                }

                #internals
            };
        }
    }

    fn docs(&self) -> Vec<String> {
        let [ram, weights, macs] =
            [self.ram_bytes, self.weight_bytes, self.macs as usize].map(thousands);
        let mut lines = vec![
            String::new(),
            format!(
                " A compiled model: {ram} bytes of RAM, {weights} bytes of weights, and {macs} multiply-accumulates a run."
            ),
            String::new(),
            " | | Name | Type | Scale | Zero point |".into(),
            " |---|---|---|---|---|".into(),
        ];
        lines.extend(self.inputs.iter().map(|port| port.doc_row("Input")));
        lines.extend(self.outputs.iter().map(|port| port.doc_row("Output")));
        lines
    }

    fn constants(&self) -> TokenStream {
        let [ram_bytes, weight_bytes] = [self.ram_bytes, self.weight_bytes].map(number);
        let macs = Literal::u64_unsuffixed(self.macs);
        let inputs = self.inputs.iter().map(Port::info);
        let outputs = self.outputs.iter().map(Port::info);
        quote! {
            /// The size of this struct, which is all the RAM that the model needs beside a little stack.
            pub const RAM_BYTES: usize = #ram_bytes;
            /// Bytes of weights and tables in flash. Code comes on top.
            pub const WEIGHT_BYTES: usize = #weight_bytes;
            /// Multiply-accumulates in one run, after optimisation.
            pub const MACS: u64 = #macs;
            /// The inputs, in order.
            pub const INPUTS: &'static [::microfuse::TensorInfo] = &[#(#inputs),*];
            /// The outputs, in order.
            pub const OUTPUTS: &'static [::microfuse::TensorInfo] = &[#(#outputs),*];
        }
    }

    fn lifecycle(&self) -> TokenStream {
        let forget = self
            .started_flag
            .map(number)
            .map(|flag| quote!(self.arena.share().cells::<u8, #flag, 1>().set(0, 0);));
        let state_bytes = number(self.state_bytes);
        quote! {
            /// A model that has not run yet. It is all zero bytes, so a `static` takes no flash.
            #[must_use]
            pub const fn new() -> Self { Self { arena: __Arena::ZERO } }

            /// Returns any state to its initial value.
            pub fn reset(&mut self) { #forget }

            #[doc(hidden)]
            pub fn scramble(&mut self, seed: u32) { self.arena.scramble(#state_bytes, seed); }
        }
    }

    fn runs(&self) -> TokenStream {
        let (names, places) = (variables(&self.inputs), places(&self.inputs));
        let borrowed = bundle(self.outputs.iter().map(Port::borrow));
        let [shared, unique] =
            [quote!(&), quote!(&mut)].map(|prefix| types(&self.inputs, &prefix, Port::array));
        let output = bundle(types(&self.outputs, &quote!(&), Port::array));
        let mut by_offset: Vec<_> = self.inputs.iter().collect();
        by_offset.sort_by_key(|port| (port.offset, port.ty.bytes()));
        let takes = by_offset.into_iter().map(Port::take);
        quote! {
            /// Copies the input in, and runs the model.
            pub fn run(&mut self, #(#names: #shared),*) -> #output {
                self.__load(#(#names),*);
                execute(&mut self.arena);
                self.__outputs()
            }

            /// Has `fill` write the input in place, and runs the model. A run may overwrite the
            /// input, so `fill` must set every element.
            pub fn run_with(&mut self, fill: impl ::core::ops::FnOnce(#(#unique),*)) -> #output {
                self.__load_with(fill);
                execute(&mut self.arena);
                self.__outputs()
            }

            #[inline(always)]
            fn __load(&mut self, #(#names: #shared),*) {
                self.__load_with(|#(#places),*| { #(rt::copy(#names, #places);)* });
            }

            #[inline(always)]
            fn __load_with(&mut self, fill: impl ::core::ops::FnOnce(#(#unique),*)) {
                prepare(&mut self.arena);
                let rest = self.arena.split();
                #(#takes)*
                fill(#(#names),*);
            }

            #[inline(always)]
            fn __outputs(&self) -> #output { #borrowed }
        }
    }

    fn run_named(&self, inputs: &Ident, outputs: &Ident) -> TokenStream {
        let [given, made] = [&self.inputs, &self.outputs]
            .map(|ports| ports.iter().map(|port| &port.field).collect::<Vec<_>>());
        let names = variables(&self.outputs);
        let lifetime = (!given.is_empty()).then(|| quote!(<'_>));
        let pattern = bundle(&names);
        quote! {
            /// As [`run`](Self::run), with each tensor under the model's own name for it.
            pub fn run_named(&mut self, inputs: #inputs #lifetime) -> #outputs<'_> {
                let #pattern = self.run(#(inputs.#given),*);
                #outputs { #(#made: #names),* }
            }
        }
    }

    fn predictions(&self) -> TokenStream {
        let (inputs, outputs) = (variables(&self.inputs), variables(&self.outputs));
        let given = types(&self.inputs, &quote!(&), Port::float_array);
        let wanted = types(&self.outputs, &quote!(&mut), Port::float_array);
        let (input_places, output_places) = (places(&self.inputs), places(&self.outputs));
        let transfer =
            |port: &Port, convert: TokenStream, from: &Ident, to: &Ident| match port.scaling() {
                Some(scaling) => quote!(rt::#convert(#from, #to, #scaling);),
                None => quote!(rt::copy(#from, #to);),
            };
        let loads = zip(&self.inputs, &input_places)
            .map(|(port, place)| transfer(port, quote!(quantize), &port.variable, place));
        let stores = zip(&self.outputs, &output_places)
            .map(|(port, place)| transfer(port, quote!(dequantize), place, &port.variable));
        let prediction = bundle(self.outputs.iter().map(Port::float_array));
        let zeros = self.outputs.iter().map(Port::float_zeros);
        let (results, placed) = (bundle(&outputs), bundle(&output_places));
        quote! {
            /// As [`run`](Self::run), with `f32` for every quantised tensor.
            pub fn predict(&mut self, #(#inputs: #given),*) -> #prediction {
                #(let mut #outputs = #zeros;)*
                self.predict_into(#(#inputs,)* #(&mut #outputs),*);
                #results
            }

            /// As [`predict`](Self::predict), with nothing on the stack.
            pub fn predict_into(&mut self, #(#inputs: #given,)* #(#outputs: #wanted),*) {
                let #placed = self.run_with(|#(#input_places),*| { #(#loads)* });
                #(#stores)*
            }
        }
    }

    fn stepwise_runs(&self) -> TokenStream {
        let names = variables(&self.inputs);
        let shared = types(&self.inputs, &quote!(&), Port::array);
        let output = bundle(types(&self.outputs, &quote!(&), Port::array));
        let kernels = number(self.kernel_count);
        quote! {
            /// As [`run`](Self::run), but yields to other tasks between slices of work.
            ///
            /// If it is dropped midway, a model without state is as good as before. One with
            /// state may have updated only part of it: call [`reset`](Self::reset).
            pub async fn run_async(&mut self, #(#names: #shared),*) -> #output {
                self.__load(#(#names),*);
                rt::run_async(SCHEDULE, &mut self.arena).await;
                self.__outputs()
            }

            /// The number of kernels, for naming the type of a profile. It varies with the target.
            pub const KERNELS: usize = #kernels;

            /// An empty profile, for [`run_profiled`](Self::run_profiled).
            #[must_use]
            pub const fn profile() -> ::microfuse::Profile<{ Self::KERNELS }> { rt::empty_profile(&NAMES) }

            /// As [`run`](Self::run), and adds each kernel's time to `profile`. `clock` reads a
            /// counter that rises and wraps at 32 bits, such as the DWT's cycle counter.
            pub fn run_profiled(
                &mut self,
                #(#names: #shared,)*
                profile: &mut ::microfuse::Profile<{ Self::KERNELS }>,
                clock: impl ::core::ops::FnMut() -> u32,
            ) -> #output {
                self.__load(#(#names),*);
                rt::run_profiled(SCHEDULE, &mut self.arena, profile, clock);
                self.__outputs()
            }
        }
    }

    fn model_impl(&self, name: &Ident) -> TokenStream {
        let (shared, unique) = (quote!(&'a), quote!(&'a mut));
        let [input, input_mut] =
            [&shared, &unique].map(|prefix| bundle(types(&self.inputs, prefix, Port::array)));
        let output = bundle(types(&self.outputs, &shared, Port::array));
        let float_input = bundle(types(&self.inputs, &shared, Port::float_array));
        let prediction = bundle(self.outputs.iter().map(Port::float_array));
        let names = variables(&self.inputs);
        let all = bundle(&names);
        quote! {
            impl rt::Generated for #name {}

            impl ::microfuse::Model for #name {
                type Input<'a> = #input;
                type InputMut<'a> = #input_mut;
                type Output<'a> = #output;
                type FloatInput<'a> = #float_input;
                type Prediction = #prediction;

                const RAM_BYTES: usize = Self::RAM_BYTES;
                const WEIGHT_BYTES: usize = Self::WEIGHT_BYTES;
                const MACS: u64 = Self::MACS;
                const INPUTS: &'static [::microfuse::TensorInfo] = Self::INPUTS;
                const OUTPUTS: &'static [::microfuse::TensorInfo] = Self::OUTPUTS;

                fn new() -> Self { Self::new() }

                fn reset(&mut self) { self.reset(); }

                fn run<'a>(&'a mut self, #all: Self::Input<'_>) -> Self::Output<'a> { self.run(#(#names),*) }

                fn run_with(&mut self, fill: impl ::core::ops::FnOnce(Self::InputMut<'_>)) -> Self::Output<'_> {
                    self.run_with(|#(#names),*| fill(#all))
                }

                fn predict(&mut self, #all: Self::FloatInput<'_>) -> Self::Prediction { self.predict(#(#names),*) }
            }
        }
    }
}

fn named_struct(visibility: &TokenStream, name: &Ident, ports: &[Port], doc: &str) -> TokenStream {
    let fields = ports.iter().map(|port| {
        let (doc, field, array) = (format!(" `{}`", port.ty), &port.field, port.array());
        quote!(#[doc = #doc] pub #field: &'a #array)
    });
    let lifetime = (!ports.is_empty()).then(|| quote!(<'a>));
    quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #[allow(dead_code, clippy::pedantic)]
        #visibility struct #name #lifetime { #(#fields),* }
    }
}
