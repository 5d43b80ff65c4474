//! What recorded outputs cannot show: the form that loops take, and the errors.

use std::fs;

use crate::{
    Options, Result, State,
    import::Context,
    ir::{Graph, Op},
};

fn import_with(file: &str, options: &Options) -> Result<Graph> {
    let path = super::fixtures().join("stateful").join(file);
    crate::load::from_bytes(&fs::read(&path).unwrap(), &mut Context::new(&path, options))
}

fn import(file: &str) -> Result<Graph> {
    import_with(
        file,
        &Options { state: Some(State::Keep), max_trips: Some(77), ..Options::default() },
    )
}

/// The limit of each loop, outer ones first, and whether it tests a condition.
fn loops(graph: &Graph) -> Vec<(usize, bool)> {
    let mut found = Vec::new();
    for (_, node) in graph.nodes() {
        if let Op::Loop(spec) = &node.op {
            found.push((spec.limit, spec.condition.is_some()));
        }
        found.extend(node.op.subgraphs().into_iter().flat_map(|nested| loops(nested)));
    }
    found
}

#[test]
fn loops_stay_loops_with_the_least_limit_that_their_counters_give() {
    let cases: [(&str, &[_]); 7] = [
        ("exported_thousand_steps", &[(1000, false), (1000, false)]),
        ("exported_backward", &[(4, false)]),
        ("exported_nested", &[(4, false), (2, false)]),
        ("exported_variable_in_loop", &[(300, false)]),
        ("while_data_bounded", &[(5, true)]),
        ("while_data", &[(77, true)]),
        ("while_growing", &[]),
    ];
    for (name, expected) in cases {
        let graph = import(&format!("{name}/model.tflite")).unwrap();
        assert_eq!(loops(&graph), expected, "{name}");
    }
}

#[test]
fn every_comparison_of_a_counter_gives_a_count() {
    for comparison in ["less", "less_equal", "greater", "greater_equal", "not_equal"] {
        let graph = import(&format!("while_{comparison}/model.tflite")).unwrap();
        // A loop of one trip or none is no loop.
        assert!(matches!(loops(&graph)[..], [] | [(2..=7, false)]), "{comparison}");
    }
}

#[test]
fn refusals_name_the_cause_and_the_way_out() {
    let cases = [
        ("recursive", "subgraph 2 calls itself", "as a loop"),
        ("recursive_loop", "subgraph 0 calls itself", "as a loop"),
        ("recursive_start", "subgraph 0 calls itself", "as a loop"),
        ("uneven_branches", "branches give different", "the same shapes"),
        ("growing_without_bound", "its body turns f32[", "the final size"),
        ("resized_variable", "in a variable of f32[17]", "one shape"),
        ("slice_of_any_size", "size of the slice in tensor 3", "a fixed size"),
        ("peepholes", "LSTM with peepholes", "a WHILE loop"),
        ("fft_of_14", "the length 14", "no prime factor above 5"),
    ];
    for (name, cause, way_out) in cases {
        let error = import(&format!("refused/{name}.tflite")).unwrap_err().to_string();
        let (message, help) = error.split_once("\nhelp: ").expect(&error);
        assert!(message.contains(cause) && help.contains(way_out), "{error}");
    }
}

#[test]
fn inconsistencies_are_named() {
    let cases = [
        ("subgraph_index", "there is no subgraph 9: the model has 4"),
        ("mistyped_argument", r#"subgraph 2: its input tensor 0 ("t0") is i32, but is given f32"#),
        ("short_gain_table", "its table of gains has 100 entries, but needs 125"),
    ];
    for (name, cause) in cases {
        let error = import(&format!("refused/{name}.tflite")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_long_loop_makes_all_its_trips() {
    let graph = import("refused/too_many_trips.tflite").unwrap();
    assert!(matches!(loops(&graph)[..], [(1_048_577.., false)]));
}

#[test]
fn what_the_file_cannot_say_is_asked_for() {
    for (file, option) in [
        ("while_data/model.tflite", "max_trips"),
        ("refused/endless.tflite", "max_trips"),
        ("lstm_i8/model.tflite", "state"),
    ] {
        let error = import_with(file, &Options::default()).unwrap_err();
        assert_eq!(error.option(), Some(option), "{error}");
        let text = error.to_string();
        assert!(
            text.starts_with("operator 0 (") && text.contains(&format!("`{option} = ")),
            "{text}"
        );
    }
}
