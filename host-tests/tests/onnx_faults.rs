//! Inputs at which ONNX Runtime stops with an error give a defined result, and a fault.

#[microfuse::model("fixtures/onnx/corners/categories/model.onnx")]
struct Categories;

#[microfuse::model("fixtures/onnx/corners/empty_sequences/model.onnx")]
struct Sequences;

#[test]
fn an_unknown_category_is_a_fault_only_where_the_encoder_says_so() {
    let mut model = Categories::new();
    assert_eq!(model.run(&[5, 4], &[3, 5]).0, &[0.0, 1.0, 0.0, 0.0]);
    assert!(model.faults().index_out_of_range());
    assert_eq!(model.run(&[3, 5], &[5, 4]).1, &[0.0, 1.0, 0.0, 0.0]);
    assert!(!model.faults().any());
}

#[test]
fn a_length_outside_the_sequence_is_clamped_and_a_fault() {
    let mut model = Sequences::new();
    for (outside, nearest) in [(3, 2), (-1, 0)] {
        let expected = *model.run(&[0.5; 16], &[nearest, 0, 1, 2]).1;
        assert!(!model.faults().any());
        assert_eq!(*model.run(&[0.5; 16], &[outside, 0, 1, 2]).1, expected);
        assert!(model.faults().index_out_of_range());
    }
}
