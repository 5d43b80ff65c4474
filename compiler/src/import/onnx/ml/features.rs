//! Operators that prepare features, or present results.

use crate::{
    import::onnx::ops::{normalization::over_norm, prelude::*, reduction},
    list::IntoList,
};

/// The attribute `name` in the type of `x`, with one number for all its features or one for each.
fn per_feature(g: &mut Graph, c: &OperatorCall, x: Value, name: &str) -> Result<Value> {
    let floats = c.floats(name).unwrap_or_default().iter().map(|&x| Scalar::from(x));
    let values = Tensor::vector(
        g.element(x),
        floats.chain(c.ints(name).unwrap_or_default().iter().map(|&x| x.into())),
    );
    let features = g.dims(x).last().copied().unwrap_or(1);
    ensure!(
        [1, features].contains(&values.count()),
        "`{name}` has {} entries for {features} features",
        values.count()
    );
    Ok(g.constant(values))
}

pub(crate) fn scaler(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let mut x = g.convert(c.input(0)?, F32)?;
    for (name, op) in [("offset", Sub), ("scale", Mul)] {
        if c.floats(name).is_some() {
            let operand = per_feature(g, c, x, name)?;
            x = g.binary(op, x, operand)?;
        }
    }
    Ok(x)
}

pub(crate) fn normalizer(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let norms: [(_, reduction::Reducer); 3] =
        [("MAX", reduction::max), ("L1", reduction::l1), ("L2", reduction::l2)];
    let x = g.convert(c.input(0)?, F32)?;
    let axes = [axis_of(-1, g.rank(x))?];
    let norm = c.choice("norm", &norms)?(g, x, &axes)?;
    over_norm(g, x, norm)
}

pub(crate) fn binarizer(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let x = c.input(0)?;
    let real = if g.element(x).is_float() { x } else { g.convert(x, F64)? };
    let is_above = g.binary_with(Gt, real, c.float("threshold", 0.0)?)?;
    g.convert(is_above, g.element(x))
}

pub(crate) fn imputer(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let x = c.input(0)?;
    let (float, int) = (c.float("replaced_value_float", 0.0)?, c.int("replaced_value_int64", 0)?);
    let (name, is_missing) = match g.element(x).is_float() {
        true if float.is_nan() => ("imputed_value_floats", g.binary(Ne, x, x)?),
        true => ("imputed_value_floats", g.binary_with(Eq, x, float)?),
        false => ("imputed_value_int64s", g.binary_with(Eq, x, int)?),
    };
    let imputed = per_feature(g, c, x, name)?;
    g.select(is_missing, imputed, x)
}

pub(crate) fn one_hot_encoder(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let categories =
        c.ints("cats_int64s").ok_or_else(|| unsupported("a category that is not an integer"))?;
    let categories = g.constant(Tensor::vector(I64, categories.iter().copied()));
    let x = g.insert_unit_dims(c.input(0)?, &[g.rank(c.input(0)?)])?;
    let mut flags =
        g.formula([x, categories], |[x, categories]| x.to(I64).binary(Eq, categories))?;
    if !c.flag("zeros", true)? {
        let is_known = g.reduce(Or, flags, &[g.rank(flags) - 1])?;
        flags = g.require(flags, is_known, Fault::IndexOutOfRange)?;
    }
    g.convert(flags, F32)
}

pub(crate) fn array_feature_extractor(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let (x, indices) = (c.input(0)?, c.input(1)?);
    let x = if g.rank(x) == 1 { g.insert_unit_dims(x, &[0])? } else { x };
    let indices = g.reshape(indices, &[g.ty(indices).count()])?;
    g.gather(x, indices, axis_of(-1, g.rank(x))?)
}

/// The scores as they are, with their columns in the ascending order of their keys.
pub(crate) fn zip_map(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let ints = c.ints("classlabels_int64s").unwrap_or_default();
    let strings = c.strings("classlabels_strings").unwrap_or_default();
    let mut order: Vec<_> = (0..ints.len().max(strings.len())).into_list();
    order.sort_by_key(|&column| (ints.get(column), strings.get(column)));
    let scores = super::samples(g, c)?;
    ensure!(g.dims(scores)[1] == order.len(), "it has {} keys for {}", order.len(), g.ty(scores));
    g.pick(scores, 1, &order)
}
