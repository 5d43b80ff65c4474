//! Small files that ask for too much. `--nocapture` prints how long each refusal takes.

use std::time::Instant;

use super::messages::*;
use crate::ir::Op;

#[track_caller]
fn check_refusal(model: Message, expected: &str) {
    let start = Instant::now();
    assert_mentions(import(model), &[expected]);
    println!("{:.2?}: {expected}", start.elapsed());
}

const TOO_BULKY: &str = "over the limit of 1000000 names and attributes";

/// A model that calls `f0`. Each function calls the next `calls` times, and the last has `leaf`.
fn call_tree(depth: usize, calls: usize, leaf: Message) -> Message {
    let caller = |level: usize| {
        let output = |n| if n == 0 { "y".into() } else { format!("unread{n}") };
        let call = |n| node(&format!("f{}", level + 1), "x", &output(n));
        function(&format!("f{level}"), &Vec::from_iter((0..calls).map(call)))
    };
    let functions = (0..depth).map(caller).chain([function(&format!("f{depth}"), &[leaf])]);
    functions.fold(model(graph(&[2], &[node("f0", "x", "y")])), |model, each| model.with(25, each))
}

/// `Relu` inside `depth` branches, on a condition that depends on `x`.
fn nested_branches(depth: usize) -> Message {
    let relu = node("Relu", "x", "y");
    let other = branch(std::slice::from_ref(&relu));
    let wrap = |inner, _| {
        node("If", "c", "y")
            .subgraph("then_branch", &branch(&[inner]))
            .subgraph("else_branch", &other)
    };
    model(graph(&[1], &[node("IsNaN", "x", "c"), (0..depth).fold(relu, wrap)]))
}

#[test]
fn too_many_operators() {
    let operators = graph(&[2], &[]).then(&field(1, node("Relu", "x", "y")), 300_000);
    check_refusal(model(operators), "over the limit of 100000 operators");
    check_refusal(
        call_tree(30, 2, node("Identity", "x", "y")),
        "over the limit of 100000 operators",
    );
}

#[test]
fn too_many_names_and_numbers() {
    let wide = |inputs| node("Sum", "x", "y").then(&field(1, "x"), inputs);
    check_refusal(model(graph(&[2], &[wide(1_100_000)])), TOO_BULKY);
    check_refusal(call_tree(12, 2, wide(1000)), TOO_BULKY);
    let list =
        |count| node("Constant", "", "y").with(5, field(1, "value_ints").with(8, vec![1; count]));
    check_refusal(model(graph(&[2], &[list(9_000_000)])), TOO_BULKY);
    check_refusal(call_tree(12, 2, list(10_000)), TOO_BULKY);
}

#[test]
fn a_long_list_passed_to_a_function() {
    let call = node("f", "x", "y").attribute("table", &[1; 257]);
    let model = model(graph(&[2], &[call])).with(25, function("f", &[node("Relu", "x", "y")]));
    check_refusal(model, "`table` is over the limit of 256 entries");
}

#[test]
fn deep_nesting() {
    import(call_tree(31, 1, node("Relu", "x", "y"))).unwrap();
    import(nested_branches(31)).unwrap();
    check_refusal(call_tree(1000, 1, node("Relu", "x", "y")), "nested deeper than the limit of 32");
    check_refusal(nested_branches(1000), "nested deeper than the limit of 32");
}

#[test]
fn branches_that_together_lower_to_too_much() {
    let sum = branch(&[node("Sum", "x", "y").then(&field(1, "x"), 60_000)]);
    let choice = node("If", "c", "y").subgraph("then_branch", &sum).subgraph("else_branch", &sum);
    let model = model(graph(&[1], &[node("IsNaN", "x", "c"), choice]));
    check_refusal(model, "loops and branches lower to more than the limit of 100000");
}

#[test]
fn tensors_too_large_to_make() {
    const TOO_LARGE: &str = "over the limit of 64 MiB";
    let reflect = node("Pad", "x pads", "y").with(5, field(1, "mode").with(4, "reflect"));
    for (node, expected) in [
        (node("ConstantOfShape", "huge", "y"), TOO_LARGE),
        (node("Expand", "x huge", "y"), TOO_LARGE),
        (node("Tile", "x huge", "y"), TOO_LARGE),
        (node("Resize", "x   huge", "y"), TOO_LARGE),
        (node("OneHot", "one many values", "y"), TOO_LARGE),
        (node("Range", "one many one", "y"), TOO_LARGE),
        (node("Range", "one most one", "y"), "out of range"),
        (node("Pad", "x pads", "y"), TOO_LARGE),
        (reflect, TOO_LARGE),
        (node("Reshape", "x long", "y"), "has 33 entries, and the limit is 32"),
    ] {
        let graph = graph(&[1, 1], &[node])
            .with(5, int64s("huge", &[2], &[900_000; 2]))
            .with(5, int64s("pads", &[4], &[60_000_000; 4]))
            .with(5, int64s("long", &[33], &[1; 33]))
            .with(5, int64s("one", &[], &[1]))
            .with(5, int64s("many", &[], &[60_000_000]))
            .with(5, int64s("most", &[], &[i64::MAX]))
            .with(5, floats("values", &[2], &[0.0, 1.0]));
        check_refusal(model(graph), expected);
    }
}

#[test]
fn small_files_that_would_become_vast_source() {
    check_refusal(call_tree(15, 2, node("Relu", "x", "y")), "primitive operations, the limit for");
    let mode = |node: Message, mode| node.with(5, field(1, "mode").with(4, mode));
    let shrink = mode(node("Resize", "x   one", "y"), "linear").attribute("antialias", &[1]);
    for (length, node, expected) in [
        (4000, shrink, "primitive operations, the limit for"),
        (4, node("Resize", "x   many", "y"), "bytes of constants and tables"),
        (4, mode(node("Pad", "x pads", "y"), "reflect"), "bytes of constants and tables"),
    ] {
        let graph = graph(&[length], &[node])
            .with(5, int64s("one", &[1], &[1]))
            .with(5, int64s("many", &[1], &[300_000]))
            .with(5, int64s("pads", &[2], &[0, 300_000]));
        check_refusal(model(graph), expected);
    }
}

#[test]
fn a_vast_range_that_a_branch_reads_is_not_stored() {
    let inside = branch(&[node("Identity", "all", "y")]);
    let choice =
        node("If", "c", "y").subgraph("then_branch", &inside).subgraph("else_branch", &inside);
    let nodes = [node("Range", "one many one", "all"), node("IsNaN", "x", "c"), choice];
    let graph = graph(&[1], &nodes)
        .with(5, int64s("one", &[], &[1]))
        .with(5, int64s("many", &[], &[1_000_000]));
    assert!(
        import(model(graph)).unwrap().nodes().any(|(_, node)| matches!(node.op, Op::Iota { .. }))
    );
}

#[test]
fn a_shape_too_dear_to_compute() {
    let nodes = [
        node("Range", "one many one", "all"),
        node("ReduceMax", "all", "size"),
        node("Expand", "x size", "y"),
    ];
    let graph = graph(&[1], &nodes)
        .with(5, int64s("one", &[], &[1]))
        .with(5, int64s("many", &[], &[8_000_000]));
    check_refusal(model(graph), "over the limit on work at build time");
}

#[test]
fn too_many_trips() {
    let body = ["trip", "go", "a"]
        .iter()
        .fold(Message::default(), |body, name| body.with(11, field(1, name)));
    let body =
        body.with(1, node("Relu", "a", "b")).with(12, field(1, "go")).with(12, field(1, "b"));
    let graph = graph(&[2], &[node("Loop", "count  x", "y").subgraph("body", &body)]);
    check_refusal(model(graph.with(5, int64s("count", &[], &[3_000_000_000]))), "2147483647");
}
