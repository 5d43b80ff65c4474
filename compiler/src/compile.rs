//! The straight line from a graph to a program.

use std::sync::Arc;

use proc_macro2::TokenStream;
use quote::quote;

use crate::{
    Optimize, Options, Result, canonicalise,
    error::{ensure, error},
    fuse,
    generate::{self, Code},
    ir::{self, InputShapes},
    limits,
    lower::{self, Lowered, TOP},
    memory,
    report::Report,
    schedule::{self, Aliases, Goal, Schedule},
    select,
    wording::thousands,
};

/// A compiled model.
pub struct Program {
    pub(crate) code: Code,
    pub(crate) report: Report,
}

/// Optimises and plans `graph`, and generates its code.
///
/// ```
/// use microfuse_compiler::{Graph, Options, compile};
///
/// let graph: Graph = "graph { %x = parameter f32[256] %y = tanh %x return %y }".parse()?;
/// let program = compile(&graph, &Options::default())?;
/// assert_eq!(program.ram_bytes(), 1024);
/// let source = program.to_rust("Squash")?; // A build script writes this to `OUT_DIR`.
/// # Ok::<(), microfuse_compiler::Error>(())
/// ```
///
/// # Errors
///
/// If a shape stays unknown, the graph has no output, or a budget cannot be met.
pub fn compile(graph: &crate::Graph, options: &Options) -> Result<Program> {
    check_section(options)?;
    let given = graph.ir();
    let canonical = canonical_form(given, options)?;
    let mut decisions = Vec::new();
    let fused = Arc::new(fuse::run(&select::run(&canonical, options)?, &mut decisions)?);
    fused.verify_after("fusion")?;

    let lowered = lower::run(&fused, options)?;
    let plan = plan(&lowered, options)?;
    let code = generate::run(&fused, &lowered, &plan, options)?;
    check_flash(code.weight_bytes, options)?;
    let graphs =
        [("import", given.clone()), ("canonicalise", canonical), ("fuse", (*fused).clone())];
    let report = Report::new(&code, &lowered, &plan, decisions, graphs);
    Ok(Program { code, report })
}

fn check_section(options: &Options) -> Result<()> {
    match &options.weights_section {
        Some(name) if name.is_empty() || name.contains(char::is_control) => {
            let error = error!("{name:?} cannot name a link section");
            Err(error
                .help("name one from the linker script, such as \".qspi\"")
                .blame("weights_section"))
        }
        _ => Ok(()),
    }
}

fn canonical_form(graph: &ir::Graph, options: &Options) -> Result<ir::Graph> {
    graph.verify()?;
    if graph.results.is_empty() {
        return Err(error!("the model has no output").help("export or return at least one tensor"));
    }
    memory::check_width(graph)?;
    let mut graph = canonicalise::run(graph)?;
    if !canonicalise::is_bound(&graph) || options.input_shapes.is_some() {
        let bound = canonicalise::bind(&graph, InputShapes(options.input_shapes.as_deref()))?;
        graph = canonicalise::run(&bound)?;
    }
    let graph = canonicalise::keep_faults(graph)?;
    graph.verify_after("canonicalisation")?;
    Ok(graph)
}

/// A checked plan within the budget.
pub(crate) fn plan(lowered: &Lowered, options: &Options) -> Result<memory::Plan> {
    let state_bytes = memory::state_bytes(lowered);
    let goal = match (options.optimize, options.ram) {
        (Optimize::Ram, _) => Goal::Ram,
        (Optimize::Speed, Some(budget)) => Goal::Within(budget.saturating_sub(state_bytes)),
        (Optimize::Speed, None) => Goal::Speed,
    };
    let aliases = Aliases::find(lowered);
    let schedules = schedule::run(lowered, &aliases, goal, options.target);
    let needed = state_bytes + schedules[TOP].bytes;
    if let Some(budget) = options.ram.filter(|&budget| needed > budget) {
        return Err(over_ram_budget(lowered, &schedules[TOP], budget));
    }
    let [needed_mib, limit_mib] = [needed, limits::RAM_BYTES].map(|bytes| bytes.div_ceil(1 << 20));
    ensure!(
        needed <= limits::RAM_BYTES,
        "the model needs {needed_mib} MiB of RAM, and the limit is {limit_mib} MiB"
    );
    let plan = memory::run(lowered, &aliases, &schedules);
    memory::check(lowered, &plan)?;
    Ok(plan)
}

fn over_ram_budget(lowered: &Lowered, smallest: &Schedule, budget: usize) -> crate::Error {
    let state_bytes = memory::state_bytes(lowered);
    let (needed, allowed) = (thousands(state_bytes + smallest.bytes), thousands(budget));
    let mut error = error!(
        "the model needs {needed} bytes of RAM in its smallest plan, but `ram` allows {allowed}"
    );
    if let Some(origin) = smallest.job_at_peak().and_then(|job| lowered.jobs[job].origins.first()) {
        error = error.note(format!("that plan has its peak at {origin}"));
    }
    if state_bytes > 0 {
        error = error.note(format!("{} of those bytes are state", thousands(state_bytes)));
    }
    error.help("raise the budget, or narrow the model at its peak").blame("ram")
}

fn check_flash(weight_bytes: usize, options: &Options) -> Result<()> {
    let Some(budget) = options.flash.filter(|&budget| weight_bytes > budget) else {
        return Ok(());
    };
    let (needed, allowed) = (thousands(weight_bytes), thousands(budget));
    let error = error!(
        "the model's weights and tables take {needed} bytes of flash, but `flash` allows {allowed}"
    );
    Err(error
        .note("code comes on top of that")
        .help("raise the budget, or quantise or shrink the model")
        .blame("flash"))
}

impl Program {
    /// The size of the generated struct.
    pub fn ram_bytes(&self) -> usize {
        self.report.ram_bytes
    }

    /// Bytes of weights and tables in flash. Code comes on top.
    pub fn weight_bytes(&self) -> usize {
        self.report.weight_bytes
    }

    /// Multiply-accumulates in one run, after optimisation.
    pub fn macs(&self) -> u64 {
        self.report.macs
    }

    /// The source of a public struct called `name`, as the `model` attribute would generate it.
    /// The crate that includes it must depend on `microfuse`.
    ///
    /// # Errors
    ///
    /// If `name` is no Rust identifier.
    pub fn to_rust(&self, name: &str) -> Result<String> {
        let name = syn::parse_str(name).map_err(|_| error!("{name:?} cannot name a struct"))?;
        Ok(self.code.items(&TokenStream::new(), &quote!(pub), &name).to_string())
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Program")
            .field("ram_bytes", &self.ram_bytes())
            .field("weight_bytes", &self.weight_bytes())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_needs_a_name() {
        let graph = "graph { %x = parameter i8[1] return %x }".parse().unwrap();
        let blamed = |name: &str| {
            let options = Options { weights_section: Some(name.into()), ..Options::default() };
            compile(&graph, &options).is_err_and(|error| error.option() == Some("weights_section"))
        };
        assert_eq!(["", ".a\0", ".qspi"].map(blamed), [true, true, false]);
    }
}
