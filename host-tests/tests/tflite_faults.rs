//! A shape, a start or an index that a TFLite model takes as an input is checked as it runs.

#[microfuse::model("fixtures/tflite/corners/placed_by_inputs/model.tflite")]
struct Placed;

#[test]
fn a_shape_start_or_index_that_does_not_fit_is_reported() {
    let (mut model, shape) = (Placed::new(), [1, 4, 4, 1]);
    for (shape, start, index, expected) in [
        (shape, [0, 1, 2, 0], -2, [false, false]),
        ([1, 4, 3, 1], [0; 4], 0, [true, false]),
        ([2, 4, 4, 1], [0; 4], 0, [true, false]),
        (shape, [0, 2, 0, 0], 0, [false, true]),
        (shape, [0, 0, -1, 0], 0, [false, true]),
        (shape, [0; 4], 2, [false, true]),
        (shape, [0; 4], -3, [false, true]),
        (shape, [0; 4], 1, [false, false]),
    ] {
        model.run(&[1.0; 4], &shape, &start, &[0, 0, index, 0]);
        let found = [model.faults().shape_mismatch(), model.faults().index_out_of_range()];
        assert_eq!(found, expected, "{shape:?}, {start:?}, {index}");
    }
}
