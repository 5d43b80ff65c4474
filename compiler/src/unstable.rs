//! What only the macros and the `microfuse` command use. Any release may change it.

use proc_macro2::{Ident, TokenStream};

use crate::Program;
pub use crate::{
    api::run_with_layers,
    options::parse_size,
    report::{Block, BlockKind, Decision, Kernel, Report},
    wording::thousands,
};

/// The struct called `name`, and everything that it needs.
pub fn items(
    program: &Program,
    attributes: &TokenStream,
    visibility: &TokenStream,
    name: &Ident,
) -> TokenStream {
    program.code.items(attributes, visibility, name)
}

/// What the compiler did to the model.
pub fn report(program: &Program) -> &Report {
    &program.report
}
