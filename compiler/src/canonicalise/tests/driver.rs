//! Binding, origins, errors, and the cost of the pass as a whole.

use std::{fmt::Write, sync::Arc};

use super::{parse, print};
use crate::{
    canonicalise::limit_loops,
    canonicalise::{Driver, bind, is_bound, run},
    eval::Budget,
    ir::InputShapes,
    ir::*,
};

const FLATTEN: &str = "
    %x = parameter f32[?,?,3] name=\"x\"
    %y = parameter f32[*] name=\"y\"
    %xs, %ys = shape_n %x, %y to=i64
    %batch = slice %xs start=[0] size=[1]
    %rest = constant i64[1] [-1]
    %dims = concatenate %batch, %rest axis=0
    %flat = dynamic_reshape %x, %dims
    return %flat, %ys";

#[test]
fn binding_resolves_shape_arithmetic() {
    let open = run(&parse(FLATTEN)).unwrap();
    assert!(!is_bound(&open));
    let bound = bind(&open, InputShapes(Some(&[vec![2, 5, 3], vec![7]]))).unwrap();
    assert!(is_bound(&bound));
    assert_eq!(
        print(&run(&bound).unwrap()),
        "%0 = parameter f32[2,5,3] name=\"x\"\n\
         %1 = parameter f32[7] name=\"y\"\n\
         %2 = constant i64[1] [7]\n\
         %3 = reshape %0 dims=[2,15] : f32[2,15]\n\
         return %3, %2\n"
    );
}

#[test]
fn binding_says_what_stays_unknown() {
    let error = |body: &str, shapes: Option<&[Vec<usize>]>| {
        bind(&parse(body), InputShapes(shapes)).unwrap_err().to_string()
    };
    assert!(error(FLATTEN, None).starts_with("input 0 (\"x\"): the size of f32[?,?,3] is unknown"));
    let by_data =
        "%x = parameter f32[6] %d = parameter i32[2] %y = dynamic_reshape %x, %d return %y";
    assert!(error(by_data, None).starts_with("a reshape's new shape depends on data"));
    let sum = "%x = parameter f32[?] %y = parameter f32[?] %z = add %x, %y return %z";
    assert_eq!(
        error(sum, Some(&[vec![2], vec![3]])),
        "add(f32[2], f32[3]): the shapes do not broadcast to one"
    );
}

/// `graph`, in which each loop with a condition has no limit, as an importer leaves it.
fn without_limits(graph: &Graph) -> Graph {
    let copy = graph.rebuild(|new, id, operands| {
        let mut op = graph.node(id).op.clone();
        op.subgraphs_mut().into_iter().for_each(|it| *it = without_limits(it).into());
        if let Op::Loop(Loop { limit, condition: Some(_), .. }) = &mut op {
            *limit = Loop::NO_LIMIT;
        }
        new.add_multiple(op, operands)
    });
    copy.unwrap()
}

#[test]
fn a_constant_count_is_honoured_as_far_as_trips_can_be_counted() {
    let parameters = "%n = parameter i32[] %x = parameter f32[] %end = parameter i64[]";
    let inner = format!(
        "%y = loop %x, %end limit=0 carried=1
           {{ {parameters} %n = convert %n to=i64 %more = le %n, %end return %more }}
           {{ {parameters} %y = sin %x return %y }}
         return %y"
    );
    let outer =
        format!("%y = loop %x, %end limit=2 carried=1 {{ {parameters} {inner} }} return %y");
    for body in [inner, outer] {
        let limited = |end: i64| {
            let text = format!("%x = parameter f32[] %end = constant i64[] [{end}] {body}");
            limit_loops(without_limits(&parse(&text)), None)
        };
        assert!(limited(2_000_000).unwrap().to_string().contains("limit=2000001 carried=1"));
        assert_eq!(limited(3_000_000_000).unwrap_err().option(), Some("max_trips"));
    }
}

/// A loop with no limit of its own over a counter `%i` and a float `%x`, which starts as `start`.
fn float_loop(start: &str, condition: &str) -> Graph {
    let parameters = "%n = parameter i32[] %i = parameter i32[] %x = parameter f32[]";
    without_limits(&parse(&format!(
        "%x = {start} %i = constant i32[] [0]
         %count, %y = loop %i, %x limit=0 carried=2
           {{ {parameters} %far = constant f32[] [1e9] %near = lt %x, %far {condition} }}
           {{ {parameters} %one = constant i32[] [1] %j = add %i, %one
              %step = constant f32[] [1] %y = add %x, %step return %j, %y }}
         return %y"
    )))
}

#[test]
fn a_loop_that_nothing_bounds_asks_for_max_trips() {
    for start in ["constant f32[] [0]", "parameter f32[]"] {
        let error = limit_loops(float_loop(start, "return %near"), None).unwrap_err();
        assert_eq!(error.option(), Some("max_trips"), "{error}");
    }
}

#[test]
fn a_long_loop_over_floats_is_counted() {
    let early = "%end = constant i32[] [50000] %early = gt %end, %i
                 %more = and %near, %early return %more";
    let low = "%end = constant f32[] [2e4] %more = lt %x, %end return %more";
    for (condition, trips) in [(early, 50_000.0), (low, 20_000.0)] {
        let graph = run(&float_loop("constant f32[] [0]", condition)).unwrap();
        assert_eq!(graph.as_scalar_f32(graph.results[0]), Some(trips), "{graph}");
    }
}

#[test]
fn a_loop_that_an_input_decides_or_that_is_too_dear_to_follow_keeps_its_condition() {
    let dear = "%wide = iota f32[4096,4096] axis=0 %all = add %wide, %x
                %most = reduce %all op=max axes=[0,1] %more = lt %most, %far return %more";
    for (start, condition) in [("parameter f32[]", "return %near"), ("constant f32[] [0]", dear)] {
        let graph = run(&float_loop(start, condition)).unwrap();
        assert!(matches!(graph.op(graph.results[0]), Op::Loop(spec) if spec.condition.is_some()));
    }
}

#[test]
fn large_weights_are_not_widened_a_slice_at_a_time() {
    let graph = parse(
        "%first = constant i8[4000] [1] %second = constant i8[4000] [2]
         %w = concatenate %first, %second axis=0
         %wide = convert %w to=f32
         %y = slice %wide start=[3000] size=[2000]
         return %y",
    );
    let canonical = run(&graph).unwrap();
    let names = canonical.nodes().map(|(_, node)| node.op.name());
    assert_eq!(Vec::from_iter(names), ["constant", "convert", "slice"]);
}

#[test]
fn a_long_chain_on_one_byte_stays_short() {
    let steps = "%x = add %x, %a %x = xor %x, %b ".repeat(500);
    let graph = parse(&format!(
        "%x = parameter i8[] %a = constant i8[] [3] %b = constant i8[] [5] {steps} return %x"
    ));
    let canonical = run(&graph).unwrap();
    assert_eq!(canonical.node_count(), 2);
    super::assert_same_results(&graph, &canonical, true, "a long chain");
}

#[test]
fn a_convolution_keeps_its_origin_when_it_absorbs_a_reader() {
    let graph = parse(
        "%x = parameter f32[1,1,1,1] %w = constant f32[2,1,1,1] [1, 2] %b = constant f32[2] [3, 4]
         %c = conv %x, %w, %b size=[1,1] %s = add %c, %b %y = tanh %s return %y",
    );
    let labelled = graph.rebuild(|new, id, operands| {
        let (index, op) = (id.index(), graph.node(id).op.clone());
        let (operator, name) = (op.name().to_owned(), String::new());
        new.origin = Some(Arc::new(Origin { index, operator, name }));
        new.add_multiple(op, operands)
    });
    let canonical = run(&labelled.unwrap()).unwrap();
    let computed = canonical.nodes().filter(|(_, node)| !node.operands.is_empty());
    let origins = computed.map(|(_, node)| (node.op.name(), node.origin.as_ref().unwrap().index));
    assert_eq!(Vec::from_iter(origins), [("conv", 3), ("tanh", 5)]);
}

#[test]
fn once_the_budget_is_spent_only_trifles_fold() {
    let sum = |n| format!("%i = iota i32[{n}] axis=0 %s{n} = reduce %i op=add axes=[0] ");
    let sums = [2000, 2001, 2002, 10].map(sum).concat();
    let graph = parse(&format!("{sums} return %s2000, %s2001, %s2002, %s10"));
    let mut driver = Driver { folding: Budget(9000), ..Driver::default() };
    let canonical = driver.settle(&graph).unwrap();
    let values = canonical.results.iter().map(|&x| canonical.as_scalar(x).map(Scalar::int));
    assert_eq!(Vec::from_iter(values), [Some(1_999_000), Some(2_001_000), None, Some(45)]);
    super::assert_same_results(&graph, &canonical, true, "a spent budget");
}

#[test]
fn channels_too_many_to_follow_stay() {
    let filters = |side: usize| {
        let cells = 2 * side * side;
        let graph = parse(&format!(
            "%x = parameter i8[1,{side},{side},1] %w = constant i8[2,1,1,1] [1, 2]
             %b = constant i32[2] [0] %c = conv %x, %w, %b size=[1,1]
             %flat = reshape %c dims=[{cells}] %first = slice %flat start=[0] size=[1]
             return %first"
        ));
        let canonical = run(&graph).unwrap();
        let mut convolutions = canonical.nodes().filter(|(_, node)| matches!(node.op, Op::Conv(_)));
        convolutions.next().unwrap().1.types[0].dims()[3]
    };
    assert_eq!([4, 2800].map(filters), [1, 2]);
}

/// Layers as a channels-first exporter writes them, in seven operations each.
fn deep_network(layers: usize) -> Graph {
    let mut text = "%y = parameter f32[1,4,5,5] %zero = constant f32[] [0]\n".to_owned();
    for layer in 0..layers {
        writeln!(
            text,
            "%w = constant f32[4,3,3,4] [{layer}.5] %b = constant f32[4] [1, 2, 3, {layer}]
             %c = constant f32[4,1,1] [1, 2, 3, 4]
             %y = pad %y, %zero low=[0,0,1,1] high=[0,0,1,1]
             %y = transpose %y axes=[0,2,3,1]
             %y = conv %y, %w, %b size=[3,3]
             %y = transpose %y axes=[0,3,1,2]
             %y = mul %y, %c  %y = add %y, %c  %y = max %y, %zero"
        )
        .unwrap();
    }
    parse(&(text + "return %y"))
}

#[test]
fn rounds_do_not_grow_with_depth_and_rewrites_grow_linearly() {
    let [shallow, deep] = [30, 300].map(|layers| {
        let (graph, mut driver) = (deep_network(layers), Driver::default());
        let start = std::time::Instant::now();
        let canonical = driver.settle(&graph).unwrap();
        eprintln!("{} operations took {:?}", 7 * layers, start.elapsed());
        let computed = canonical.nodes().filter(|(_, node)| !node.operands.is_empty());
        // A convolution and a ReLU for each layer, and a transpose at either end.
        assert_eq!(computed.count(), 2 * layers + 2);
        driver
    });
    assert!(deep.rounds == shallow.rounds && deep.rounds <= 3, "{}", deep.rounds);
    assert!(deep.applied.len() <= 11 * shallow.applied.len());
}

#[test]
fn nesting_does_not_multiply_the_rounds() {
    let mut body = "%y = neg %x %y = neg %y %y = sin %y return %y".to_owned();
    for _ in 0..20 {
        let parameters = "%n = parameter i32[] %x = parameter f32[2]";
        body = format!(
            "%y = loop %x limit=2 carried=1 {{ {parameters} {body} }} %y = neg %y %y = neg %y return %y"
        );
    }
    let mut driver = Driver::default();
    driver.settle(&parse(&format!("%x = parameter f32[2] {body}"))).unwrap();
    assert!(driver.rounds <= 2 * 21, "{}", driver.rounds);
}
