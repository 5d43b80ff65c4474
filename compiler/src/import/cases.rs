//! Runs case folders through an importer and the evaluator.
//!
//! `CASES=folder` runs that folder in place of the corpus, and `ONLY=a,b` keeps the cases whose
//! path contains one of those words.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    Options, Result, State,
    error::{bail, ensure},
    eval, import,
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

    fn parse(file: &[u8]) -> Self {
        let (header, data) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
        let shape = str::from_utf8(header).unwrap().split(['(', ')']).nth(1).unwrap();
        let mut dims = shape.split(',').filter_map(|size| size.trim().parse().ok());
        Self { count: dims.next().unwrap(), dims: dims.collect(), data: data.to_vec() }
    }

    fn get(&self, sample: usize, ty: &Type) -> Result<Tensor> {
        let size = self.data.len() / self.count;
        Tensor::from_bytes(ty.element, ty.dims(), &self.data[sample * size..][..size])
    }
}

fn tolerance(case: &Path) -> [f64; 2] {
    let facts = fs::read_to_string(case.join("case.json")).unwrap();
    ["\"atol\":", "\"rtol\":"].map(|key| {
        let rest = facts.split_once(key).unwrap().1;
        rest.split([',', '}']).next().unwrap().trim().parse().unwrap()
    })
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
    let (graph, _) =
        import::file(&case.join(model), &Options { input_shapes: Some(shapes), ..recorded() })?;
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
            compare(got, &output.get(sample, got.ty())?, tolerance(case))
                .map_err(|error| error.at(format!("sample {sample}, output {number}")))?;
        }
    }
    Ok(samples)
}

pub(super) fn check_all(root: &Path, model: &str, default_budget: u64) {
    let only = env::var("ONLY").ok();
    let budget = if only.is_some() { u64::MAX } else { default_budget };
    let mut cases = find(root, model);
    cases.retain(|case| {
        let words = only.as_deref().unwrap_or_default();
        words.split(',').any(|word| case.to_string_lossy().contains(word))
    });
    assert!(only.is_some() || !cases.is_empty(), "no case in {}", root.display());
    let mut failures = 0;
    for case in &cases {
        match check(case, model, budget) {
            Ok(0) => {
                eprintln!("imported, but skipped as too large to evaluate: {}", case.display())
            }
            Ok(_) => {}
            Err(error) => {
                eprintln!("FAILED {}: {error}", case.display());
                failures += 1;
            }
        }
    }
    eprintln!("{} of {} cases pass", cases.len() - failures, cases.len());
    assert_eq!(failures, 0);
}

pub(super) fn check_corpus(model: &str) {
    let corpus = repository().join("../shared/corpus");
    match env::var_os("CASES") {
        Some(folder) => check_all(folder.as_ref(), model, DEFAULT_WORK),
        None if corpus.exists() => check_all(&corpus, model, DEFAULT_WORK),
        None => eprintln!("skipped: there is no corpus at {}", corpus.display()),
    }
}
