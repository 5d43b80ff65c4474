//! The importer against recorded outputs, damaged files and its own documentation.

mod coverage;
mod refusals;
mod signatures;
mod stateful;
mod structure;

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    Result,
    import::{self, Context, cases},
    ir::Graph,
};

fn fixtures() -> PathBuf {
    cases::repository().join("host-tests/fixtures/tflite")
}

/// The model of every case.
fn fixture_files() -> impl Iterator<Item = Vec<u8>> {
    let cases = cases::find(&fixtures(), "model.tflite").into_iter();
    cases.map(|case| fs::read(case.join("model.tflite")).unwrap())
}

fn import(file: &[u8]) -> Result<Graph> {
    crate::load::from_bytes(file, &mut Context::new(Path::new("model.tflite"), &cases::recorded()))
}

#[test]
#[ignore = "needs ../shared/corpus, or a folder in CASES"]
fn the_corpus_matches() {
    cases::check_corpus("model.tflite");
}

#[test]
fn the_fixtures_match() {
    cases::check_all(&fixtures(), "model.tflite", u64::MAX);
}
