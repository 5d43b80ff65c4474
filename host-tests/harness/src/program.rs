//! The Rust source of the programs that run cases.

use crate::{Case, Core, Element, Model, Settings};

/// The name of the module for case number `index`. Errors that mention it belong to that case.
pub(crate) fn module_name(index: usize) -> String {
    format!("case_{index:05}")
}

/// The root of a program that holds the cases numbered in `batch`.
pub(crate) fn root(batch: &[usize], core: Core, settings: &Settings) -> String {
    let modules =
        each(batch, |_, &index| format!("#[path = \"../{0}.rs\"]\nmod {0};\n", module_name(index)));
    let table = each(batch, |_, &index| format!("{}::run, ", module_name(index)));
    let panics = if settings.forbids_panics(core) { "forbid" } else { "report" };
    let runtime = if settings.watch { "extern crate microfuse_watch as microfuse;" } else { "" };
    format!(
        "#![cfg_attr(target_os = \"none\", no_std, no_main)]
#![allow(unused)]
{runtime}
{modules}
microfuse_rig::{panics}_panics!();
microfuse_rig::main!(&[{table}]);
"
    )
}

/// A module whose `run` function puts every sample through the model.
pub(crate) fn module(case: &Case, more_options: &str) -> String {
    let model = match &case.model {
        Model::File { path, options } => {
            format!("#[microfuse::model({path:?}, {options} {more_options})]\npub struct Model;")
        }
        Model::Code(code) => code.clone(),
    };
    let reads = each(&case.inputs, |n, input| {
        let (stored, convert) = match input.element {
            Element::Bool => (Element::U8, format!("let x{n} = x{n}.map(|byte| byte != 0);")),
            element => (element, String::new()),
        };
        let (stored, length) = (stored.rust_type(), input.length());
        format!("let mut x{n} = [0{stored}; {length}]; rig.read(&mut x{n}); {convert}")
    });
    let arguments = each(&case.inputs, |n, _| format!("&x{n}, "));
    let results = each(&case.outputs, |n, _| format!(", y{n}"));
    let types = each(&case.outputs, |_, output| {
        format!(", &[{}; {}]", output.element.rust_type(), output.length())
    });
    let (results, types) = (&results[2..], &types[2..]);
    let writes = each(&case.outputs, |n, _| format!("rig.write(y{n}); "));
    format!(
        "{model}

const _: () = assert!(Model::RAM_BYTES == size_of::<Model>());

/// Fills all that a run must not depend on with garbage. A model written by hand has its own.
trait Scramble {{ fn scramble(&mut self, seed: u32); }}

impl<M: microfuse::__rt::Generated> Scramble for M {{
    fn scramble(&mut self, seed: u32) {{
        // SAFETY: a generated struct starts with its arena, in which any bytes are valid.
        unsafe {{ microfuse_rig::scramble(self, M::KEPT_BYTES..M::ARENA_BYTES, seed) }}
    }}
}}

#[inline(never)]
pub fn run(rig: &mut microfuse_rig::Rig) {{
    let mut guarded = microfuse_rig::Guarded::new(Model::new());
    while let Some(seed) = rig.next_sample() {{
        {reads}
        let model = guarded.model();
        model.scramble(seed);
        let ({results}): ({types}) = rig.observe(|| model.run({arguments}));
        {writes}
    }}
    rig.finish(guarded.is_intact());
}}
"
    )
}

fn each<T>(items: &[T], text: impl Fn(usize, &T) -> String) -> String {
    items.iter().enumerate().map(|(n, item)| text(n, item)).collect()
}
