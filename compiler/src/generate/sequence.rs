//! The schedule as straight-line code, which is what `run` executes.

use proc_macro2::TokenStream;
use quote::quote;

use super::{calls::Kernels, number};
use crate::{
    list::{IntoList, MapEach},
    lower::Work,
    memory::{Action, PlannedCall, Sequence, Shift},
};

/// Conditions, bodies and branches, for each of which `execute` may hold two words.
const MOST_REGIONS_IN_REGISTERS: usize = 8;

pub(super) fn body(kernels: &Kernels, sequence: &Sequence) -> TokenStream {
    let action = |action: &Action| match action {
        Action::Shift(moved) => shift(*moved),
        Action::Pass { steps: 1, calls, .. } => {
            calls.iter().map(|call| whole(kernels, call)).collect()
        }
        Action::Pass { steps, calls, slides } => {
            let (steps, slides) = (number(*steps), slides.iter().copied().map(shift));
            let calls = calls.iter().map(|call| {
                let (band, work) = (kernels.band(call), work(kernels, call));
                let moves = call.moves.iter().copied().map(shift);
                quote!(#(#moves)* if let Some(rows) = (#band).at(step) { #work })
            });
            quote!(for step in 0..#steps { #(#calls)* #(#slides)* })
        }
    };
    sequence.actions.iter().map(action).collect()
}

/// Does the `rows` of `call` that belong to `step`.
fn work(kernels: &Kernels, call: &PlannedCall) -> TokenStream {
    let function = kernels.function(call);
    match kernels.job(call).work {
        Work::Rows => quote!(fill(rows.start, SOURCE.band(arena, step, rows));),
        _ => quote!(#function(arena, step, rows);),
    }
}

/// What a copy has to move, unless the plan has put both ends in one place.
pub(super) fn copied(kernels: &Kernels, copy: &PlannedCall) -> Option<Shift> {
    let (from, to) = (copy.reads[0].offset(), copy.writes[0].offset());
    (from != to).then(|| Shift { from, to, bytes: kernels.job(copy).reads[0].view.bytes })
}

fn shift(Shift { from, to, bytes }: Shift) -> TokenStream {
    let [from, to, bytes] = [from, to, bytes].map_each(number);
    quote!(arena.shift(#from, #to, #bytes);)
}

/// Whether the optimiser must not keep the counters and addresses of loops and branches, since
/// there are so many that they would pile up on the stack.
fn is_crowded(kernels: &Kernels) -> bool {
    kernels.lowered.regions.len() > MOST_REGIONS_IN_REGISTERS
}

/// One element of the arena.
fn cell(kernels: &Kernels, element: TokenStream, offset: usize) -> TokenStream {
    let (afresh, offset) = (is_crowded(kernels).then(|| quote!(.afresh())), number(offset));
    quote!(arena.share() #afresh .cells::<#element, #offset, 1>())
}

fn whole(kernels: &Kernels, call: &PlannedCall) -> TokenStream {
    let job = kernels.job(call);
    let nested: Vec<_> = call.nested.iter().map(|sequence| body(kernels, sequence)).into_list();
    match (&job.work, nested.split_last()) {
        (Work::Copy, _) => copied(kernels, call).map(shift).unwrap_or_default(),
        (Work::Loop { limit, .. }, Some((body, condition))) => {
            let (limit, counter) =
                (number(*limit), cell(kernels, quote!(i32), call.writes[0].offset()));
            let flag = call.nested[0].outputs.first();
            let test = condition.first().zip(flag.copied()).map(|(condition, flag)| {
                let flag = cell(kernels, quote!(u8), flag);
                quote!(#condition if #flag.get(0) == 0 { break; })
            });
            if !is_crowded(kernels) {
                return quote!(for trip in 0..#limit { #counter.set(0, trip); #test #body });
            }
            quote! {
                #counter.set(0, 0);
                while #counter.get(0) < #limit {
                    #test #body
                    let trip = #counter;
                    trip.set(0, trip.get(0).wrapping_add(1));
                }
            }
        }
        (Work::Case(_), Some((last, others))) => {
            let index = cell(kernels, quote!(i32), call.reads[0].offset());
            let numbers = (0..others.len()).map(number);
            quote!(match #index.get(0) { #(#numbers => { #others })* _ => { #last } })
        }
        (Work::Rows, _) => {
            let rows = number(job.rows);
            quote!(fill(0, SOURCE.band(arena, 0, 0..#rows));)
        }
        _ => {
            let (function, rows) = (kernels.function(call), number(job.rows));
            quote!(#function(arena, 0, 0..#rows);)
        }
    }
}
