//! Front ends and filters in `graph!`, against what `generators/sound/record.py` recorded from the
//! libraries themselves.

mod constants;
mod filters;
mod micro;
mod presets;
mod toolbox;
mod transforms;

use std::fs::File;

fn recorded(name: &str) -> Vec<f32> {
    let file = File::open(format!("fixtures/sound/{name}.npy")).unwrap();
    npyz::NpyFile::new(file).unwrap().into_vec().unwrap()
}

/// The first `N` samples of the signal that every recording starts from.
fn clip<const N: usize>() -> [f32; N] {
    *recorded("clip").first_chunk().unwrap()
}

/// The libraries compute in `f32` too, so both sides round. A wrong convention is off by far more.
const TOLERANCE: f32 = 1e-5;

/// Each element is within [`TOLERANCE`] of the recording's largest.
#[track_caller]
fn assert_matches(got: &[f32], name: &str) {
    let expected = recorded(name);
    assert_eq!(got.len(), expected.len(), "{name}");
    let largest = expected.iter().fold(0.0, |most, x| x.abs().max(most));
    for (at, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert!(
            (got - expected).abs() <= TOLERANCE * largest,
            "{name}[{at}]: {got} is not {expected}"
        );
    }
}
