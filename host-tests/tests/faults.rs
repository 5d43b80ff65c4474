//! What a model's format calls an error gives a defined result, and the struct says that it happened.

use microfuse_compiler::{Constant, Evaluator, Fault, Graph};

const PATH: &str = "fixtures/tflite/operators/embedding_lookup/model.tflite";

/// Three lookups, each with its own list of indices.
#[microfuse::model("fixtures/tflite/operators/embedding_lookup/model.tflite")]
struct Lookups;

microfuse::graph! {
    /// The index that varies is only ever 0 or 1.
    fn Guarded(is_high: Tensor<bool, [4]>) -> Tensor<f32, [4, 3]> {
        let model = model!("fixtures/tflite/operators/embedding_lookup/model.tflite");
        model.run(is_high.cast::<i32>(), [0; 4], [0; 5]).0
    }
}

#[test]
fn an_index_out_of_range_is_reported_for_that_run_alone() {
    let (mut model, graph) = (Lookups::new(), Graph::import(PATH, None).unwrap());
    let mut evaluator = Evaluator::new(&graph);
    let first_row = model.run(&[0; 4], &[0; 4], &[0; 5]).0[..3].to_vec();
    for (index, is_outside) in [(0, false), (-1, true), (0, false), (i32::MIN, true)] {
        let indices = [index, 1, 0, 1];
        assert_eq!(model.run(&indices, &[0; 4], &[0; 5]).0[..3], first_row);
        assert_eq!([model.faults().index_out_of_range(), model.faults().any()], [is_outside; 2]);
        let inputs =
            [&indices[..], &[0; 4], &[0; 5]].map(|x| Constant::new(&[x.len()], x).unwrap());
        evaluator.run(&inputs).unwrap();
        assert_eq!(evaluator.faults().contains(&Fault::IndexOutOfRange), is_outside);
    }
    model.run(&[0; 4], &[0; 4], &[0, 0, 0, 0, 1000]);
    assert!(model.faults().index_out_of_range() && Lookups::STATE_BYTES == 0);
}

#[test]
fn an_index_that_is_always_in_range_costs_nothing() {
    use microfuse::__rt::Generated;
    assert_eq!([Guarded::KEPT_BYTES == 0, Lookups::KEPT_BYTES == 0], [true, false]);
    let mut model = Guarded::new();
    model.run(&[true; 4]);
    assert!(!model.faults().any());
}
