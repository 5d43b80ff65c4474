//! Runs case folders through an importer and the evaluator.
//!
//! `CASES=folder` runs that folder in place of the corpus, and `ONLY=a,b` keeps the cases whose
//! path contains one of those words.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use npyz::NpyHeader;
use syn::{LitInt, LitStr, parse::Parser};

use crate::{
    Options, Result, State,
    error::{bail, ensure},
    eval,
    ir::{Graph, Tensor, Type},
};

/// The evaluator is slow, so unless cases are chosen each gets this many scalar operations, and
/// larger ones are only imported. Generated code runs them all in full.
const DEFAULT_WORK: u64 = 2_000_000;

/// The options under which the oracles' outputs hold.
pub(super) fn recorded() -> Options {
    Options { state: Some(State::Keep), ..Options::default() }
}

pub(super) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Every folder in or under `root` that has a model of this file name.
pub(super) fn find(root: &Path, model: &str) -> Vec<PathBuf> {
    if root.join(model).exists() {
        return vec![root.to_owned()];
    }
    let entries = fs::read_dir(root).into_iter().flatten();
    let mut cases: Vec<_> = entries.flat_map(|entry| find(&entry.unwrap().path(), model)).collect();
    cases.sort();
    cases
}

/// A `.npy` file whose first axis counts samples.
struct Samples {
    count: usize,
    dims: Vec<usize>,
    data: Vec<u8>,
}

impl Samples {
    fn all(case: &Path, side: &str) -> Vec<Self> {
        let files = (0..).map_while(|n| fs::read(case.join(format!("{side}{n}.npy"))).ok());
        files.map(|file| Self::parse(&file)).collect()
    }

    fn parse(mut file: &[u8]) -> Self {
        let header = NpyHeader::from_reader(&mut file).unwrap();
        let mut dims = header.shape().iter().map(|&size| size as usize);
        Self { count: dims.next().unwrap(), dims: dims.collect(), data: file.to_vec() }
    }

    fn get(&self, sample: usize, ty: &Type) -> Result<Tensor> {
        let size = self.data.len() / self.count;
        Tensor::from_bytes(ty.element, ty.dims(), &self.data[sample * size..][..size])
    }
}

/// Those of a case's `options` that importers read. They are spelt as for the macro.
fn import_options(text: &str) -> Options {
    let mut options = recorded();
    let parser = syn::meta::parser(|option| {
        let value = option.value()?;
        match &*option.path.require_ident()?.to_string() {
            "signature" => options.signature = Some(value.parse::<LitStr>()?.value()),
            "max_trips" => options.max_trips = Some(value.parse::<LitInt>()?.base10_parse()?),
            "state" => {
                options.state = Some(match &*value.parse::<LitStr>()?.value() {
                    "keep" => State::Keep,
                    "reset" => State::Reset,
                    _ => return Err(option.error("`state` is \"keep\" or \"reset\"")),
                });
            }
            _ => drop(value.parse::<syn::Expr>()?),
        }
        Ok(())
    });
    parser.parse_str(text).unwrap();
    options
}

fn compare(got: &Tensor, want: &Tensor, [absolute, relative]: [f64; 2]) -> Result<()> {
    let differs = |&index: &usize| {
        let (got, want) = (got.get(index), want.get(index));
        let (x, y) = (got.float(), want.float());
        let is_close = y.is_finite()
            && absolute + relative > 0.0
            && (x - y).abs() <= absolute + relative * y.abs();
        !(got == want || is_close || x.is_nan() && y.is_nan())
    };
    let wrong: Vec<_> = (0..want.count()).filter(differs).collect();
    if let Some(&index) = wrong.first() {
        let (count, got, want) = (want.count(), got.get(index), want.get(index));
        bail!("[{index}] is {got:?}, not {want:?} ({} of {count} differ)", wrong.len());
    }
    Ok(())
}

fn work(graph: &Graph) -> u64 {
    graph.nodes().map(|(_, node)| eval::work(graph, node)).sum::<u64>().max(1)
}

/// Gives the number of samples that it had the budget to check.
fn check(case: &Path, model: &str, budget: u64) -> Result<usize> {
    let (inputs, outputs) = (Samples::all(case, "in"), Samples::all(case, "out"));
    let shapes: Vec<_> = inputs.iter().map(|input| input.dims.clone()).collect();
    let facts: serde_json::Value =
        serde_json::from_slice(&fs::read(case.join("case.json")).unwrap()).unwrap();
    let tolerance = ["atol", "rtol"].map(|key| facts[key].as_f64().unwrap());
    let given = import_options(facts["options"].as_str().unwrap_or_default());
    let options = Options { input_shapes: Some(shapes), ..given };
    let (graph, _) = crate::load::file(&case.join(model), &options)?;
    ensure!(graph.results.len() == outputs.len(), "the number of outputs differs");
    let mut states = eval::initial_states(&graph);
    let samples = outputs[0].count.min((budget / work(&graph)) as usize);
    for sample in 0..samples {
        let arguments = inputs.iter().zip(graph.parameters());
        let arguments = arguments.map(|(input, &parameter)| input.get(sample, graph.ty(parameter)));
        let arguments: Vec<_> = arguments.collect::<Result<_>>()?;
        let results = eval::run(&graph, &arguments, &mut states, &mut |_, _| {})?;
        for (number, (got, output)) in results.iter().zip(&outputs).enumerate() {
            ensure!(
                got.dims() == output.dims,
                "output {number} is {}, not {:?}",
                got.ty(),
                output.dims
            );
            compare(got, &output.get(sample, got.ty())?, tolerance)
                .map_err(|error| error.at(format!("sample {sample}, output {number}")))?;
        }
    }
    Ok(samples)
}

/// The cases under `root` whose path has one of the words in `only`. Each word must find some.
fn chosen(root: &Path, model: &str, only: &str) -> Vec<PathBuf> {
    let has = |case: &PathBuf, word: &str| case.to_string_lossy().contains(word);
    let mut cases = find(root, model);
    assert!(!cases.is_empty(), "there is no {model} under {}", root.display());
    for word in only.split(',') {
        let is_found = cases.iter().any(|case| has(case, word));
        assert!(is_found, "ONLY: no case under {} has {word:?} in its path", root.display());
    }
    cases.retain(|case| only.split(',').any(|word| has(case, word)));
    cases
}

pub(super) fn check_all(root: &Path, model: &str, default_budget: u64) {
    let only = env::var("ONLY").ok();
    let budget = if only.is_some() { u64::MAX } else { default_budget };
    let (mut passed, mut failed, mut skipped) = (0, 0, Vec::new());
    for case in chosen(root, model, only.as_deref().unwrap_or_default()) {
        match check(&case, model, budget) {
            Ok(0) => skipped.push(case.file_name().unwrap().display().to_string()),
            Ok(_) => passed += 1,
            Err(error) => {
                eprintln!("FAILED {}: {error}", case.display());
                failed += 1;
            }
        }
    }
    let tally = format!("{model}: {passed} passed, {failed} failed, {} skipped", skipped.len());
    if !skipped.is_empty() {
        // The test runner hides what `eprintln!` says in a test that passes.
        let names = skipped.join(", ");
        writeln!(io::stderr(), "{tally} as too large to evaluate unless ONLY names them: {names}")
            .unwrap();
    }
    assert!(failed == 0 && passed > 0, "{tally}");
}

/// The cases that are kept beside the repository. A test that needs them is `#[ignore]`d, so that it
/// counts as skipped unless it is asked for, and has `the_corpus` in its name.
fn corpus() -> PathBuf {
    let corpus = repository().join("../shared/corpus");
    assert!(corpus.exists(), "there is no {}; pass `--skip the_corpus`", corpus.display());
    corpus
}

pub(super) fn check_corpus(model: &str) {
    check_all(&env::var_os("CASES").map_or_else(corpus, PathBuf::from), model, DEFAULT_WORK);
}

#[test]
#[should_panic(expected = "has \"typo\" in its path")]
fn a_word_that_finds_no_case_fails() {
    chosen(&repository().join("host-tests/fixtures/tflite"), "model.tflite", "softmax,typo");
}

#[test]
fn a_case_gives_its_options_as_the_macro_takes_them() {
    let text = r#"signature = "a, b", optimize = "ram", state = "reset", max_trips = 1_000"#;
    let Options { signature, state, max_trips, .. } = import_options(text);
    assert_eq!(
        (signature, state, max_trips),
        (Some("a, b".into()), Some(State::Reset), Some(1000))
    );
}
