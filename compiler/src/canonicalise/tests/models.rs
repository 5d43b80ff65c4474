//! What becomes of real models. `SHOW=1` lists the operations of each.

use std::{env, path::Path};

use crate::{canonicalise::run, eval, ir::*};

/// The canonical form of a model in the corpus.
fn canonical(model: &str) -> Graph {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/corpus");
    let graph =
        run(&crate::load::file(&corpus.join(model), &Default::default()).unwrap().0).unwrap();
    if env::var_os("SHOW").is_some() {
        let computed = graph.nodes().filter(|(_, node)| !node.operands.is_empty());
        let names = computed.map(|(_, node)| format!("{} {}", node.op.name(), node.types[0]));
        println!("{model}: {}", Vec::from_iter(names).join(", "));
    }
    graph
}

/// Whether a transpose lies on a path from one convolution to another.
fn transposes_between_convolutions(graph: &Graph) -> bool {
    // For each node: whether it follows a convolution, and whether it follows a transpose of one.
    let mut follows: Vec<[bool; 2]> = Vec::new();
    for (_, node) in graph.nodes() {
        let [conv, transposed] =
            [0, 1].map(|what| node.operands.iter().any(|x| follows[x.node.index()][what]));
        follows.push(match node.op {
            Op::Conv(_) if transposed => return true,
            Op::Conv(_) => [true, false],
            Op::Transpose(_) => [conv, conv],
            _ => [conv, transposed],
        });
    }
    false
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn channels_first_networks_of_the_corpus_keep_no_transpose_inside() {
    for model in [
        "onnx/cnn_bn_external/model.onnx",
        "onnx/cnn_bn_qdq_u8/model.onnx",
        "onnx/cnn_bn_qoperator/model.onnx",
        "onnx/cnn_bn_script_unfolded/model.onnx",
        "onnx/ds_cnn/model.onnx",
        "onnx/ds_cnn_qdq/model.onnx",
        "onnx/lenet_dynamic/model.onnx",
        "onnx/lenet_dynamic_script/model.onnx",
        "onnx/tcn_script/model.onnx",
        "stablehlo/conv_nchw/model.mlir",
    ] {
        assert!(!transposes_between_convolutions(&canonical(model)), "{model}");
    }
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn a_pruned_network_of_the_corpus_loses_half_its_work() {
    let graph = canonical("mlperf/vww/model.tflite");
    let macs = graph.nodes().map(|(_, node)| eval::multiply_accumulates(&graph, node));
    let macs: u64 = macs.sum();
    assert!(macs < 3_750_000, "{macs} of 7,489,664 are left");
}
