//! One function for each kernel: `fn kernel_N(arena, step, rows)`.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{nest, number, signed};
use crate::{
    Math,
    kernels::{Descriptor, Weights},
    lower::{Access, Lowered, Stage, StageId, Work},
    memory::{Action, Call, Place, Plan, Sequence},
};

/// The calls that compute something, numbered in the order of running.
pub(super) struct Kernels<'a> {
    pub lowered: &'a Lowered,
    pub calls: Vec<&'a Call>,
    numbers: HashMap<StageId, usize>,
}

impl<'a> Kernels<'a> {
    pub fn new(lowered: &'a Lowered, plan: &'a Plan) -> Self {
        let mut kernels = Self { lowered, calls: Vec::new(), numbers: HashMap::new() };
        kernels.collect(&plan.top);
        kernels
    }

    fn collect(&mut self, sequence: &'a Sequence) {
        for action in &sequence.actions {
            let Action::Pass { calls, .. } = action else {
                continue;
            };
            for call in calls {
                call.nested.iter().for_each(|nested| self.collect(nested));
                if self.stage(call).result.is_some() {
                    self.numbers.insert(call.stage, self.calls.len());
                    self.calls.push(call);
                }
            }
        }
    }

    pub fn stage(&self, call: &Call) -> &'a Stage {
        &self.lowered.stages[call.stage]
    }

    pub fn number(&self, call: &Call) -> usize {
        self.numbers[&call.stage]
    }

    pub fn function(&self, call: &Call) -> Ident {
        format_ident!("kernel_{}", self.number(call))
    }

    /// The runtime's `Band` for `call`.
    pub fn band(&self, call: &Call) -> TokenStream {
        let (lead, height, rows) =
            (signed(call.lead), number(call.band), number(self.stage(call).rows));
        quote!(rt::Band { lead: #lead, height: #height, rows: #rows })
    }

    /// What profiles and self-tests call each kernel.
    pub fn names(&self) -> Vec<String> {
        self.calls.iter().map(|call| name(self.stage(call))).collect()
    }

    /// The functions, and for each array in `weights` the number of the first kernel that reads it.
    pub fn definitions(&self, weights: &mut Weights, math: Math) -> (TokenStream, Vec<usize>) {
        let (mut functions, mut readers) = (TokenStream::new(), Vec::new());
        for (number, call) in self.calls.iter().enumerate() {
            functions.extend(self.definition(call, weights, math));
            readers.resize(weights.count(), number);
        }
        (functions, readers)
    }

    fn definition(&self, call: &Call, weights: &mut Weights, math: Math) -> TokenStream {
        let (stage, function) = (self.stage(call), self.function(call));
        let doc = format!(" `{}`", super::ports::plain_text(&name(stage)));
        let signature =
            quote!(fn #function(arena: &mut __Arena, step: usize, rows: ::core::ops::Range<usize>));
        if let Work::Nest(loops) = &stage.work {
            let body = nest::body(loops, call, weights, math);
            return quote!(#[doc = #doc] #[inline(never)] #signature { #body });
        }
        let Descriptor { ty, value } = stage.work.candidates()[call.kernel].emit(weights);
        let reads = stage.reads.iter().zip(&call.reads).map(|(read, &place)| span(read, place));
        let (count, write) = (number(stage.reads.len()), span(&stage.writes[0], call.writes[0]));
        let [start, end, rows] =
            [call.scratch.start, call.scratch.end, call.band.min(stage.rows)].map(number);
        quote! {
            #[doc = #doc]
            #[inline(always)]
            #signature {
                static CALL: rt::Call<#ty, #count> =
                    rt::Call::new(#value, [#(#reads),*], #write, #start..#end, #rows);
                CALL.run(arena, step, rows);
            }
        }
    }
}

/// The runtime's `Span`.
pub(super) fn span(access: &Access, place: Place) -> TokenStream {
    let [origin, low, high] = [place.origin, access.low, access.high].map(signed);
    let [drift, pitch, bytes] = [place.drift, access.pitch, access.view.bytes].map(number);
    quote!(rt::Span { origin: #origin, drift: #drift, pitch: #pitch, low: #low, high: #high, bytes: #bytes })
}

/// The stage's operators, and the name of the last, which is that of its output.
fn name(stage: &Stage) -> String {
    /// Characters of a name that are kept. Converters make names of hundreds, which would fill flash.
    const LONGEST: usize = 48;
    let Stage { origins, result, .. } = stage;
    let operators: Vec<_> =
        origins.iter().map(|origin| format!("{} {}", origin.index, origin.operator)).collect();
    let operators = match &operators[..] {
        [] => result.as_ref().map_or("copy", |result| result.graph.op(result.value).name()).into(),
        [first, _, _, _, .., last] => format!("{first} + … + {last}"),
        few => few.join(" + "),
    };
    let name = origins.last().map_or("", |origin| &origin.name);
    let name: String = name.chars().take_while(|&c| c != ';').take(LONGEST).collect();
    if name.is_empty() { operators } else { format!("{operators} ({})", name.escape_debug()) }
}
