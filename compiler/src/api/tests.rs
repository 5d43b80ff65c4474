use super::*;
use crate::{ElementType, ElementType::*, Result};

fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

/// A graph with an `f32` parameter of each shape.
fn with_floats<const N: usize>(shapes: [&[usize]; N]) -> (Graph, [Value; N]) {
    let mut graph = Graph::new();
    let parameters = shapes.map(|dims| graph.parameter("", Type::new(F32, dims)).unwrap());
    (graph, parameters)
}

/// What `build` makes of a constant `i32[2,3]` that holds 1 to 6, as text.
fn computed(build: impl FnOnce(&mut Graph, Value) -> Result<Value>) -> String {
    let mut graph = Graph::new();
    let x = graph.constant(Constant::new(&[2, 3], &[1, 2, 3, 4, 5, 6]).unwrap());
    match build(&mut graph, x) {
        Ok(y) => graph.output("y", y).unwrap(),
        Err(error) => return error.to_string(),
    }
    Evaluator::new(&graph).run(&[]).unwrap()[0].to_string()
}

fn assert_limits<T: Element + PartialEq + std::fmt::Debug>(expected: [T; 4]) {
    let makers = [Constant::least, Constant::greatest, Constant::zero, Constant::one];
    let made = makers.map(|make| make(T::TYPE));
    assert!(made.iter().all(|constant| constant.dims().is_empty()));
    assert_eq!(made.map(|it| it.to_vec::<T>().unwrap()[0]), expected);
}

#[test]
fn each_type_has_its_least_greatest_zero_and_one() {
    macro_rules! integers {
        ($($t:ty)*) => { $(assert_limits([<$t>::MIN, <$t>::MAX, 0, 1]);)* };
    }
    integers!(i8 u8 i16 u16 i32 u32 i64 u64);
    assert_limits([false, true, false, true]);
    assert_limits([f32::NEG_INFINITY, f32::INFINITY, 0.0, 1.0]);
    assert_limits([f64::NEG_INFINITY, f64::INFINITY, 0.0, 1.0]);
}

#[test]
fn integers_must_fit_and_floats_need_a_float_type() {
    for &element in ElementType::ALL {
        let (integer, float) =
            (Constant::from_integer(element, 1), Constant::from_float(element, 1.0));
        assert_eq!(integer.ok(), (element != Bool).then(|| Constant::one(element)));
        assert_eq!(float.ok(), element.is_float().then(|| Constant::one(element)));
        if element.is_integer() {
            let (least, greatest) = element.range().into_inner();
            let made = [least - 1, least, greatest, greatest + 1]
                .map(|value| Constant::from_integer(element, value).ok());
            let ends = [Constant::least(element), Constant::greatest(element)].map(Some);
            assert_eq!(made[..], [&[None], &ends[..], &[None]].concat());
        }
    }
    assert_eq!(
        refusal(Constant::from_integer(U8, -1)),
        "-1 is out of range for u8, which holds 0..=255"
    );
    assert_eq!(refusal(Constant::from_float(F32, 1e39)), "1e39 is out of range for f32");
    assert_eq!(Constant::from_float(F32, f64::INFINITY), Ok(Constant::greatest(F32)));
}

#[test]
fn a_constant_keeps_its_count_and_its_type() {
    let six = Constant::new(&[6], &[1u8, 2, 3, 4, 5, 6]).unwrap();
    assert_eq!(six.reshape(&[3, 2]).unwrap().to_string(), "u8[3,2] [1, 2, 3, 4, 5, 6]");
    assert_eq!(Constant::from_bytes(U8, &[6], six.bytes()).as_ref(), Ok(&six));
    assert_eq!(
        refusal(six.reshape(&[4])),
        "cannot reshape the 6 elements of u8[6] into the 4 of u8[4]"
    );
    assert!(six.reshape(&[usize::MAX, 2]).is_err() && Constant::new(&[2], &[1u8]).is_err());
    assert_eq!(refusal(six.to_vec::<i8>()), "the elements are u8, not i8");
}

#[test]
fn scalar_queries_want_rank_zero() -> Result<()> {
    let (mut graph, [x]) = with_floats([&[]]);
    for (constant, is_scalar, float) in [
        (Constant::scalar(2.5f32), true, Some(2.5)),
        (Constant::scalar(2.5f64), true, None),
        (Constant::scalar(true), true, None),
        (Constant::new(&[1], &[2.5f32])?, false, None),
    ] {
        let value = graph.constant(constant.clone());
        assert_eq!(graph.is_scalar_constant(value)?, is_scalar);
        assert_eq!(graph.as_scalar_f32(value)?, float);
        assert_eq!(graph.as_constant(value)?, Some(constant));
    }
    assert!(!graph.is_scalar_constant(x)? && graph.as_scalar_f32(x)?.is_none());
    Ok(())
}

#[test]
fn operands_are_classified() -> Result<()> {
    let (mut graph, [x]) = with_floats([&[2]]);
    let (one, negated) = (graph.constant(Constant::one(F32)), graph.unary(Unary::Neg, x)?);
    for (a, b, expected) in [
        (x, x, [true, false, true]),
        (one, one, [false, true, true]),
        (x, one, [false, false, true]),
        (x, negated, [false, false, false]),
    ] {
        let sum = graph.binary(Binary::Add, a, b)?;
        let found = [
            graph.operands_are_parameters(sum)?,
            graph.operands_are_constants(sum)?,
            graph.operands_are_parameters_or_constants(sum)?,
        ];
        assert_eq!((found, graph.operands(sum)?), (expected, vec![a, b]));
    }
    Ok(())
}

#[test]
fn the_first_matching_operand_wins() -> Result<()> {
    let (mut graph, [x, y]) = with_floats([&[2], &[2]]);
    let power = graph.unary(Unary::Exp, x)?;
    let (mixed, tied) = (graph.binary(Binary::Sub, y, power)?, graph.binary(Binary::Sub, y, x)?);
    assert_eq!(graph.find_operand(mixed, |it| it != y)?, Some(power));
    assert_eq!(graph.find_operand(mixed, |_| true)?, Some(y));
    assert_eq!(graph.find_operand(mixed, |_| false)?, None);
    assert_eq!(graph.split_operands(mixed, |it| it == power)?, Some((power, y)));
    assert_eq!(graph.split_operands(power, |_| true)?, None);
    assert_eq!(graph.split_operands_by_operation(mixed, "exp")?, Some((power, y)));
    assert_eq!(graph.split_operands_by_operation(tied, "parameter")?, Some((y, x)));
    assert_eq!(graph.split_operands_by_operation(tied, "exp")?, None);
    Ok(())
}

#[test]
fn shape_builders_check_their_positions() -> Result<()> {
    let (mut graph, [x, vector]) = with_floats([&[2, 1, 3, 1], &[2]]);
    let built = [
        (graph.collapse_leading(x, 1), Some("f32[2,1,3,1]")),
        (graph.collapse_leading(x, 3), Some("f32[6,1]")),
        (graph.collapse_leading(x, 0), None),
        (graph.collapse_leading(x, 5), None),
        (graph.insert_unit_dims(vector, &[0, 2, 3]), Some("f32[1,2,1,1]")),
        (graph.insert_unit_dims(vector, &[2, 0]), None),
        (graph.insert_unit_dims(vector, &[0, 0]), None),
        (graph.insert_unit_dims(vector, &[2]), None),
        (graph.remove_unit_dims(x, &[1, 3]), Some("f32[2,3]")),
        (graph.remove_unit_dims(x, &[3, 1]), None),
        (graph.remove_unit_dims(x, &[0]), None),
        (graph.remove_unit_dims(x, &[4]), None),
        (graph.pad_vector(vector, 1, 2), Some("f32[5]")),
        (graph.pad_vector(vector, usize::MAX, 2), None),
        (graph.pad_vector(x, 1, 2), None),
        (graph.concatenate(&[], 0), None),
        (graph.slice(x, 4, 0..1), None),
        (graph.slice(x, 0, 1..usize::MAX), None),
        (graph.argmax(x, 4), None),
        (graph.reduce(Reduction::Add, x, &[0, 0]), None),
        (graph.shape(x, F32), None),
    ];
    for (row, (value, expected)) in built.into_iter().enumerate() {
        let ty = value.and_then(|value| graph.ty(value)).ok();
        assert_eq!(ty.map(|ty| ty.to_string()).as_deref(), expected, "row {row}");
    }
    Ok(())
}

#[test]
fn builders_compute_what_they_say() {
    let padded = computed(|graph, x| {
        let row = graph.slice(x, 0, 1..2)?;
        let vector = graph.remove_unit_dims(row, &[0])?;
        graph.pad_vector(vector, 1, 2)
    });
    assert_eq!(padded, "i32[6] [0, 4, 5, 6, 0, 0]");
    let dot = |dimensions: DotDimensions| computed(|graph, x| graph.dot(x, x, &dimensions));
    let none = DotDimensions::default;
    assert_eq!(dot(none().contract(1, 1)), "i32[2,2] [14, 32, 32, 77]");
    assert_eq!(dot(none().batch(0, 0).contract(1, 1)), "i32[2] [14, 77]");
    assert_eq!(
        dot(none().contract(0, 1)),
        "dot(i32[2,3], i32[2,3]): the contracted dimensions [2] and [3] differ"
    );
    assert_eq!(computed(|graph, x| graph.argmin(x, 0)), "i32[3] [0]");
    assert_eq!(computed(|graph, x| graph.reduce(Reduction::Mul, x, &[1])), "i32[2] [6, 120]");
    assert_eq!(
        computed(|graph, x| graph.mean(x, &[1])),
        "a mean takes floats, not i32[2,3]\nhelp: convert or dequantise it first"
    );
}

#[test]
fn a_map_takes_a_scalar_body_and_operands_of_its_own_graph() -> Result<()> {
    let mut body = Graph::new();
    let [a, b] = ["a", "b"].map(|name| body.parameter(name, Type::new(I32, &[])).unwrap());
    let product = body.binary(Binary::Mul, a, b)?;
    assert!(computed(|graph, x| graph.map(&body, &[x, x])).ends_with("must have one result"));
    body.output("", product)?;
    assert_eq!(computed(|graph, x| graph.map(&body, &[x, x])), "i32[2,3] [1, 4, 9, 16, 25, 36]");
    assert!(computed(|graph, x| graph.map(&body, &[x])).ends_with("takes (i32[], i32[])"));
    assert!(
        computed(|graph, x| graph.map(&body, &[x, a])).starts_with("a value from another graph")
    );
    assert_eq!(computed(|graph, _| graph.map(&body, &[])), "a map needs at least one operand");
    Ok(())
}

#[test]
fn a_clone_shares_only_the_values_made_before_it() -> Result<()> {
    let (mut graph, [x]) = with_floats([&[2]]);
    let mut clone = graph.clone();
    let (ours, theirs) = (graph.unary(Unary::Neg, x)?, clone.unary(Unary::Abs, x)?);
    assert_eq!(clone.operands(theirs)?, [x]);
    assert!(clone.ty(ours).is_err() && graph.ty(theirs).is_err() && Graph::new().ty(x).is_err());
    Ok(())
}

#[test]
fn unknown_dimensions_pass_only_through_what_can_take_them() -> Result<()> {
    let mut graph = Graph::new();
    let x = graph.parameter("x", Type::partial(F32, &[None, Some(3)]))?;
    let y = graph.unary(Unary::Tanh, x)?;
    let ty = graph.ty(y)?;
    assert_eq!((ty.rank(), ty.dims(), ty.dim(0), ty.dim(1)), (Some(2), None, None, Some(3)));
    assert_eq!(graph.shape_n(&[], I32)?, []);
    let refused =
        [graph.softmax(y, 1), graph.reshape(y, &[3]), graph.matmul(y, y), graph.slice(y, 0, 0..1)];
    assert!(refused.map(refusal).iter().all(|why| why.contains("unknown")));
    assert_eq!(
        refusal(graph.parameter("x", Type::unranked(I8))),
        "there is already an input called \"x\""
    );
    Ok(())
}

const ACCUMULATOR: &str = r#"graph {
  %0 = parameter i8[2] name="step" scale=0.5 zero_point=0
  %1 = state i8[2] [0]
  %2 = add %0, %1 : i8[2]
  next %2
  return %2 name="total" scale=0.25 zero_point=1
}
"#;

#[test]
fn each_call_has_its_own_state_and_keeps_quantisation() -> Result<()> {
    let model: Graph = ACCUMULATOR.parse()?;
    assert_eq!(model.to_string(), ACCUMULATOR);
    let (mut graph, [x]) = with_floats([&[2]]);
    assert!(
        refusal(graph.call(&model, &[x]))
            .starts_with("input 0 (\"step\") must be i8[2], not f32[2]")
    );
    let real = graph.predict(&model, &[x])?[0];
    let bytes = graph.convert(x, I8)?;
    let stored = graph.call(&model, &[bytes])?[0];
    let stored = graph.reshape(stored, &[1, 2])?;
    graph.output("real", real)?;
    graph.output("stored", stored)?;
    let quantizations = graph.outputs().into_iter().map(|port| port.quantization);
    assert_eq!(Vec::from_iter(quantizations), [None, Some(Quantization::new(0.25, 1)?)]);

    let (mut evaluator, input) = (Evaluator::new(&graph), [Constant::new(&[2], &[1.0f32, -2.0])?]);
    let first = evaluator.run(&input)?;
    assert!(evaluator.run(&[]).is_err());
    let second = Vec::from_iter(evaluator.run(&input)?.iter().map(Constant::to_string));
    assert_eq!(second, ["f32[2] [0.75, -2.25]", "i8[1,2] [2, -4]"]);
    evaluator.reset();
    assert_eq!(evaluator.run(&input)?, first);
    Ok(())
}

#[test]
fn quantisation_must_suit_its_type() -> Result<()> {
    let (mut graph, [x]) = with_floats([&[2]]);
    let by = Quantization::new(0.5, 200)?;
    assert!(
        [0.0, -1.0, f32::NAN, f32::INFINITY]
            .iter()
            .all(|&scale| Quantization::new(scale, 0).is_err())
    );
    assert_eq!(refusal(graph.quantize(x, I8, by)), "the zero point 200 is out of range for i8");
    assert!(graph.quantize(x, I32, by).is_err() && graph.dequantize(x, by).is_err());
    assert!(graph.quantized_parameter("q", Type::new(F32, &[1]), by).is_err());
    let stored = graph.quantize(x, U8, by)?;
    assert_eq!(graph.quantization(stored)?, Some(by));
    Ok(())
}

#[test]
fn a_map_may_quantise() -> Result<()> {
    let (mut body, [element]) = with_floats([&[]]);
    let stored = body.quantize(element, U8, Quantization::new(0.5, 200)?)?;
    body.output("", stored)?;
    let mut graph = Graph::new();
    let x = graph.constant(Constant::new(&[3], &[-0.25f32, 1.0, 99.0])?);
    let y = graph.map(&body, &[x])?;
    graph.output("", y)?;
    assert_eq!(Evaluator::new(&graph).run(&[])?[0].to_string(), "u8[3] [199, 202, 255]");
    Ok(())
}

#[test]
fn an_import_names_its_file_in_errors_and_lists_it_for_callers() -> Result<()> {
    assert!(
        refusal(Graph::import("no/such.tflite", None)).starts_with("no/such.tflite: cannot read")
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../boards/models/digits/model.tflite");
    let (model, mut graph) = (Graph::import(path, None)?, Graph::new());
    let x = graph.parameter("x", model.inputs()[0].ty.clone())?;
    graph.call(&model, &[x])?;
    graph.call(&model, &[x])?;
    assert_eq!(graph.files(), [std::path::Path::new(path)]);
    Ok(())
}
