//! Every generated method and constant. Under the lints below, CI's clippy also shows that several
//! models in one crate build without a warning.

#![forbid(unsafe_code)]
#![deny(missing_docs, unreachable_pub, rust_2018_idioms, missing_debug_implementations)]
#![warn(clippy::pedantic)]

mod inputs;

use std::{
    fs,
    pin::pin,
    task::{Context, Poll, Waker},
};

use microfuse::{ElementType, Model};

/// Its own documentation comes before the generated table.
#[microfuse::model("../boards/models/digits/model.tflite", self_test)]
pub struct Digits;

/// Three inputs and outputs of three types, awkward names, a loop and a case.
#[microfuse::model("tests/api/mixed.mlir", self_test = true, max_trips = 100, kernels = "helium")]
pub struct Mixed;

#[microfuse::model("../boards/models/float/model.tflite", self_test, optimize = "ram")]
struct Float;

#[microfuse::model("fixtures/tflite/stateful/lstm_i8/model.tflite", state = "keep", self_test)]
struct Recurrent;

/// The last sample of the digits' case, with the reference's outputs.
fn last_digit() -> ([i8; 64], [i8; 10]) {
    fn tail<const N: usize>(name: &str) -> [i8; N] {
        let file = fs::read(format!("../boards/models/digits/{name}.npy")).unwrap();
        file.last_chunk().unwrap().map(u8::cast_signed)
    }
    (tail("in0"), tail("out0"))
}

/// The result, and how often the future yielded.
fn block_on<F: Future>(future: F) -> (F::Output, usize) {
    let (mut future, mut context) = (pin!(future), Context::from_waker(Waker::noop()));
    (0..10_000)
        .find_map(|yields| match future.as_mut().poll(&mut context) {
            Poll::Ready(output) => Some((output, yields)),
            Poll::Pending => None,
        })
        .unwrap()
}

#[test]
fn every_way_to_run_gives_the_same_output() {
    let ((input, expected), mut model) = (last_digit(), const { Digits::new() });
    assert_eq!(model.run(&input), &expected);
    assert_eq!(model.run_with(|place| *place = input), &expected);
    assert_eq!(block_on(model.run_async(&input)).0, &expected);
    assert_eq!(model.run_profiled(&input, &mut Digits::profile(), || 0), &expected);
}

#[test]
fn predict_quantises_and_dequantises() {
    let real = |stored: i8, info: microfuse::TensorInfo| {
        info.scale.unwrap()
            * f32::from(i16::from(stored) - i16::try_from(info.zero_point.unwrap()).unwrap())
    };
    let (input, expected) = last_digit();
    let (input, expected) = (
        input.map(|x| real(x, Digits::INPUTS[0])),
        expected.map(|y| real(y, Digits::OUTPUTS[0]).to_bits()),
    );
    let (mut model, mut chances) = (Digits::default(), [f32::NAN; 10]);
    assert_eq!(model.predict(&input).map(f32::to_bits), expected);
    model.predict_into(&input, &mut chances);
    assert_eq!(chances.map(f32::to_bits), expected);
}

#[test]
fn the_constants_describe_the_model() {
    let sizes =
        [size_of::<Digits>(), size_of::<Mixed>(), size_of::<Float>(), size_of::<Recurrent>()];
    assert_eq!(
        sizes,
        [Digits::RAM_BYTES, Mixed::RAM_BYTES, Float::RAM_BYTES, Recurrent::RAM_BYTES]
    );
    assert_eq!(Digits::MACS, 64 * (9 * 8 + 9 * 8 + 8 * 16) + 256 * 10);
    assert!(
        (2832..2 * 4096).contains(&Digits::WEIGHT_BYTES),
        "2,832 weights, and their biases, scales and tables"
    );
    let ([input], [output]) = (Digits::INPUTS, Digits::OUTPUTS) else {
        panic!("expected one of each")
    };
    assert_eq!(
        (input.shape, input.element_type, input.zero_point),
        (&[1, 8, 8, 1][..], ElementType::I8, Some(-128))
    );
    assert_eq!((output.shape, output.scale), (&[1, 10][..], Some(1.0 / 256.0)));
    let names: Vec<_> = Mixed::INPUTS.iter().map(|input| (input.name, input.scale)).collect();
    assert_eq!(names, [("température °C", None), ("type", None), ("*/ `n` | \"", None)]);
}

const X: [f32; 4] = [1.5, -2.0, 3.0, 0.0];
const KEEP: [bool; 4] = [true, true, false, false];
/// With `n = 5`: nothing, then −5, then 2 + 3 + 4.
const RESULTS: ([f32; 4], [bool; 4], [i32; 1]) =
    ([1.5, -2.0, 0.0, 0.0], [true, false, true, false], [4]);

#[test]
fn several_tensors_are_arguments_and_tuples() {
    let (mut model, expected) = (Mixed::new(), (&RESULTS.0, &RESULTS.1, &RESULTS.2));
    assert_eq!(model.run(&X, &KEEP, &[5]), expected);
    assert_eq!(model.run_with(|x, keep, n| (*x, *keep, *n) = (X, KEEP, [5])), expected);
    assert_eq!(model.predict(&X, &KEEP, &[5]), RESULTS);
    assert_eq!(block_on(model.run_async(&X, &KEEP, &[5])).0, expected);
    let MixedOutputs { kept, is_hot, sum } =
        model.run_named(MixedInputs { temp_rature_c: &X, type_: &KEEP, n: &[5] });
    assert_eq!((kept, is_hot, sum), expected);
}

#[test]
fn a_loop_stops_at_max_trips_and_says_so() {
    let mut model = Mixed::new();
    assert!(!model.faults().any());
    for (asked, made) in [(99, 99), (i32::MAX, 100), (100, 100), (101, 100)] {
        let sum = made * (made - 1) / 2 - 1;
        assert_eq!(model.run(&X, &KEEP, &[asked]).2[0], i32::wrapping_sub(sum, asked));
        assert_eq!(model.faults().reached_max_trips(), asked > 100, "{asked}");
        assert!(!model.faults().index_out_of_range());
    }
    assert_eq!(format!("{:?}", model.faults()), r#"{"reached_max_trips"}"#);
    model.reset();
    assert!(!model.faults().any() && Mixed::STATE_BYTES == 0);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build looks")]
#[should_panic = "element 32 of"]
fn a_partial_fill_shows_at_once() {
    Digits::new().run_with(|picture| picture[..32].fill(0));
}

#[test]
fn code_can_be_generic_over_models() {
    fn fresh<M: Model>(input: M::FloatInput<'_>) -> (M::Prediction, usize) {
        (M::new().predict(input), M::INPUTS.len())
    }
    assert_eq!(fresh::<Mixed>((&X, &KEEP, &[5])), (RESULTS, 3));
    let ((input, expected), mut model) = (last_digit(), Digits::new());
    assert_eq!(Model::run(&mut model, &input), &expected);
    assert_eq!(Model::run_with(&mut model, |place| *place = input), &expected);
}

#[test]
fn state_carries_over_until_reset_and_belongs_to_one_instance() {
    let (mut model, input) = (Recurrent::new(), std::array::from_fn(|n| [90, -70, 40][n % 3]));
    let [first, second] = [(); 2].map(|()| *model.run(&input));
    assert_ne!(first, second);
    assert_eq!(Recurrent::new().run(&input), &first);
    model.reset();
    assert_eq!(block_on(model.run_async(&input)).0, &first);
    assert_eq!(model.run(&input), &second);
}

#[test]
fn the_self_test_passes_for_every_kind_of_model() {
    let outcomes = [
        Digits::new().self_test(),
        Mixed::new().self_test(),
        Float::new().self_test(),
        Recurrent::new().self_test(),
    ];
    assert_eq!(outcomes, [Ok(()); 4]);
}

#[test]
fn a_profile_names_the_source_operators() {
    let mut profile: microfuse::Profile<{ Digits::KERNELS }> = Digits::profile();
    let mut now = 0;
    Digits::new().run_profiled(&last_digit().0, &mut profile, || {
        now += 10;
        now
    });
    assert!(profile.iter().next().unwrap().0.starts_with("0 CONV_2D ("), "{profile}");
    assert_eq!(profile.total(), u64::from(now - 10));
    profile.clear();
    assert_eq!(profile.total(), 0);
}
