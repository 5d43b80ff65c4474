//! Layers arrive whole from every source, and only those with a kernel stay so.

use std::{collections::BTreeSet, path::Path};

use crate::{Options, State, canonicalise, ir::*};

fn composites(graph: &Graph) -> BTreeSet<&'static str> {
    let mut names = BTreeSet::new();
    for (_, node) in graph.nodes() {
        names.extend(super::is_composite(&node.op).then(|| node.op.name()));
        names.extend(node.op.subgraphs().into_iter().flat_map(|nested| composites(nested)));
    }
    names
}

#[test]
fn each_importer_keeps_its_layers_whole() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../host-tests/fixtures");
    let options = Options { state: Some(State::Keep), ..Options::default() };
    let cases: [(&str, &[&str]); 10] = [
        ("tflite/operators/softmax/model.tflite", &["softmax", "softmax_i8", "softmax_i16"]),
        ("tflite/operators/add/model.tflite", &["quantized_add"]),
        ("tflite/operators/mul/model.tflite", &["quantized_mul"]),
        ("tflite/operators/mean/model.tflite", &["mean", "quantized_mean"]),
        ("tflite/stateful/lstm_f32/model.tflite", &["lstm_cell"]),
        ("tflite/stateful/lstm_i8/model.tflite", &["integer_lstm_cell"]),
        ("onnx/pytorch/recurrent_script/model.onnx", &["gru_cell", "lstm_cell"]),
        ("onnx/pytorch/transformer_script/model.onnx", &["gelu", "layer_norm", "mean", "softmax"]),
        ("onnx/quantized/classifier_qdq/model.onnx", &["quantized_add"]),
        ("stablehlo/symbolic/model.mlir", &["mean", "softmax"]),
    ];
    for (model, expected) in cases {
        let graph = crate::Graph::import_with(fixtures.join(model), &options).unwrap();
        let found = composites(&canonicalise::run(graph.ir()).unwrap());
        assert!(expected.iter().all(|name| found.contains(name)), "{model} has only {found:?}");
    }
}

#[test]
fn a_composite_without_a_kernel_gives_way_to_its_body() {
    let graph: Graph = include_str!("../ir/text/composites.txt").parse().unwrap();
    let canonical = canonicalise::run(&graph).unwrap();
    let selected = super::run(&canonical, &Options::default()).unwrap();
    assert_eq!(Vec::from_iter(composites(&selected)), ["byte_sum", "quantized_add", "softmax_i8"]);
}
