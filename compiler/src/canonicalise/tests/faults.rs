//! A compiled graph reports the faults that the evaluator finds, wherever they arise.

use std::path::Path;

use super::parse;
use crate::{Options, canonicalise, eval, ir::*};

/// The flags that the evaluator finds, and those that the canonical graph keeps.
fn flags(graph: &Graph, input: i32) -> [u8; 2] {
    let (input, mut found) = ([Tensor::scalar(ElementType::I32, input)], 0);
    let expected = eval::trace(graph, &input, &mut Vec::new(), &mut |step| {
        found |= step.fault().map_or(0, Fault::bit);
        Ok(())
    });
    let kept = canonicalise::keep_faults(canonicalise::run(graph).unwrap()).unwrap();
    let mut states = eval::initial_states(&kept);
    assert_eq!(eval::trace(&kept, &input, &mut states, &mut |_| Ok(())), expected);
    [found, states[0].bytes()[0]]
}

#[test]
fn faults_come_out_of_loops_conditions_and_branches() {
    let guard = |fault| {
        format!("%bad = constant i32[] [7] %ok = ne %x, %bad %x = require %x, %ok fault={fault}")
    };
    let (index, shape) = (guard("index_out_of_range"), guard("shape_mismatch"));
    let carrying = "%n = parameter i32[] %x = parameter i32[]";
    let step = "%one = constant i32[] [1] %x = add %x, %one";
    let test = "%end = constant i32[] [7] %more = lt %x, %end return %more";
    let bodies: [(String, &[(i32, u8)]); 5] = [
        (format!("{index} {shape}"), &[(6, 0), (7, 5)]),
        (
            format!("%x = loop %x limit=3 carried=1 {{ {carrying} {index} {step} return %x }}"),
            &[(4, 0), (5, 1), (7, 1), (8, 0)],
        ),
        (
            format!(
                "%x = loop %x limit=3 carried=1 {{ {carrying} {shape} {test} }}
                                                {{ {carrying} {step} return %x }}"
            ),
            &[(4, 0), (5, 4), (7, 4), (8, 0)],
        ),
        (
            format!(
                "%six = constant i32[] [6] %i = sub %x, %six
                 %x = case %i, %x {{ %x = parameter i32[] {step} {shape} return %x }}
                                  {{ %x = parameter i32[] {index} return %x }}"
            ),
            &[(6, 4), (7, 1), (8, 0)],
        ),
        (format!("%y = neg %x %x = constant i32[] [7] {index} %x = add %x, %y"), &[(0, 1)]),
    ];
    for (body, runs) in bodies {
        let graph = parse(&format!("%x = parameter i32[] {body} return %x"));
        for &(input, expected) in runs {
            assert_eq!(flags(&graph, input), [expected; 2], "{input} into {body}");
        }
    }
}

#[test]
fn only_a_model_that_can_fault_pays_for_it() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../host-tests/fixtures");
    for (model, can_fault) in [
        ("tflite/operators/gather/model.tflite", true),
        ("tflite/operators/gather_nd/model.tflite", true),
        ("tflite/operators/scatter_nd_litert/model.tflite", true),
        ("onnx/operators/indexing/model.onnx", true),
        // Their indices are counters.
        ("tflite/stateful/exported_backward/model.tflite", false),
        ("tflite/stateful/exported_nested/model.tflite", false),
        ("tflite/stateful/while_data_bounded/model.tflite", false),
    ] {
        let graph = crate::Graph::import_with(fixtures.join(model), &Options::default()).unwrap();
        let kept = canonicalise::keep_faults(canonicalise::run(graph.ir()).unwrap()).unwrap();
        assert_eq!(kept.keeps_faults, can_fault, "{model}");
    }
}
