//! What a struct keeps from one run to the next: its state, its faults, and any unfinished run.

use std::ops::Range;

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::number;
use crate::{kernels::Weights, lower::Lowered, memory::Plan};

pub(super) struct Lifecycle {
    /// Of the model's own state.
    pub state_bytes: usize,
    /// The part of the arena that does not outlive a run.
    pub arena: Range<usize>,
    started_flag: Option<usize>,
    /// The offset of the byte of faults, if there can be any.
    faults: Option<usize>,
}

impl Lifecycle {
    pub fn new(lowered: &Lowered, plan: &Plan) -> Self {
        Self {
            state_bytes: lowered.state_bytes(),
            arena: plan.arena.clone(),
            started_flag: plan.started_flag,
            faults: plan.states.last().copied().filter(|_| lowered.keeps_faults),
        }
    }

    pub fn can_fault(&self) -> bool {
        self.faults.is_some()
    }

    fn if_stateful(&self, stateful: TokenStream, otherwise: TokenStream) -> TokenStream {
        if self.state_bytes > 0 { stateful } else { otherwise }
    }

    /// The type of the struct's field.
    pub fn memory(&self) -> TokenStream {
        let (rt, bytes) = (quote!(::microfuse::__rt), number(self.arena.end));
        self.if_stateful(
            quote!(#rt::Memory<#bytes, #rt::Bookmark<#bytes>>),
            quote!(#rt::Memory<#bytes>),
        )
    }

    pub fn methods(&self) -> TokenStream {
        let memory = self.if_stateful(quote!(rt::stateful()), quote!(rt::stateless()));
        let abandon = self.if_stateful(quote!(rt::abandon(&mut self.__memory);), quote!());
        let cleared = self.started_flag.iter().chain(&self.faults).copied().map(number);
        let faults = self.faults.map(number);
        let faults = faults
            .map_or(quote!(0), |at| quote!(rt::arena(&self.__memory).array::<u8, #at, 1>()[0]));
        quote! {
            /// A model that has not run yet. It is all zero bytes, so a `static` takes no flash.
            #[must_use]
            pub const fn new() -> Self { const { Self { __memory: #memory } } }

            /// Returns any state to its initial value.
            pub fn reset(&mut self) {
                #abandon
                #(rt::arena_mut(&mut self.__memory).share().cells::<u8, #cleared, 1>().set(0, 0);)*
            }

            /// What the last run did that the model's own format calls an error.
            #[must_use]
            pub fn faults(&self) -> ::microfuse::Faults { rt::faults(#faults) }
        }
    }

    /// Finishes any run of `model` whose future was dropped.
    pub fn finish(&self) -> TokenStream {
        self.if_stateful(quote!(rt::finish(&mut model.__memory);), quote!())
    }

    /// As [`finish`](Self::finish), in an async method.
    pub fn finish_async(&self) -> TokenStream {
        self.if_stateful(quote!(rt::finish_async(SCHEDULE, &mut self.__memory).await;), quote!())
    }

    /// Runs `model` on what has been loaded, and yields between slices of work.
    pub fn execute_async(&self, model: &TokenStream) -> TokenStream {
        self.if_stateful(
            quote! {
                let resume = |arena: &mut __Arena, cursor: &mut rt::Cursor| rt::run_rest(SCHEDULE, arena, cursor);
                rt::run_resumably(SCHEDULE, &mut #model.__memory, resume).await;
            },
            quote!(rt::run_async(SCHEDULE, rt::arena_mut(&mut #model.__memory)).await;),
        )
    }

    /// The body of `run_async`, up to its result, where `load` puts the input in.
    pub fn run_async(&self, load: &TokenStream) -> TokenStream {
        let (finish, execute) = (self.finish_async(), self.execute_async(&quote!(self)));
        quote!(#finish #load #execute)
    }
}

/// The body of the function that gives the states their initial values.
pub(super) fn prepare(lowered: &Lowered, plan: &Plan, weights: &mut Weights) -> TokenStream {
    let Some(flag) = plan.started_flag.map(number) else {
        return TokenStream::new();
    };
    let fills = lowered.states.iter().zip(&plan.states).map(|((view, initial), &offset)| {
        let (start, end) = (number(offset), number(offset + view.bytes));
        let pattern = match initial.splat() {
            Some(_) => {
                let element = Literal::byte_string(&initial.bytes()[..initial.element().size()]);
                quote!(#element)
            }
            None => weights.slice(quote!(u8), shortest_cycle(initial.bytes()).to_vec()),
        };
        quote!(arena.fill(#start..#end, #pattern);)
    });
    quote! {
        let started = arena.share().cells::<u8, #flag, 1>();
        if started.get(0) == 0 {
            started.set(0, 1);
            #(#fills)*
        }
    }
}

/// The shortest start of `bytes` that gives them all when it is repeated.
fn shortest_cycle(bytes: &[u8]) -> &[u8] {
    // For each prefix, the length of the longest shorter one that also ends it.
    let mut borders = vec![0; bytes.len() + 1];
    for end in 1..bytes.len() {
        let mut border = borders[end];
        while border > 0 && bytes[border] != bytes[end] {
            border = borders[border];
        }
        borders[end + 1] = border + usize::from(bytes[border] == bytes[end]);
    }
    &bytes[..bytes.len() - borders[bytes.len()]]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cycle_need_not_end_with_the_bytes() {
        let cycles = ["abaabaab", "aab", "aaaa", ""].map(|it| super::shortest_cycle(it.as_bytes()));
        assert_eq!(cycles, ["aba", "aab", "a", ""].map(str::as_bytes));
    }
}
