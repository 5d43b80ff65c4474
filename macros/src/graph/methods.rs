//! Methods that compute: functions of elements, reductions, products and quantisation.

use std::f64::consts::{LOG2_E, LOG10_E};

use microfuse_compiler::{Binary, Constant, Quantization, Reduction, Result, Unary, Value};
use syn::{Expr, ExprMethodCall};

use super::{
    builder::Builder,
    calls::{arguments, type_argument},
    literal::Number,
    term::{At, Term, error},
};

/// Named as Rust names them, where it has them.
#[rustfmt::skip]
const UNARY: &[(&str, Unary)] = &[
    ("abs", Unary::Abs), ("sign", Unary::Sign), ("floor", Unary::Floor), ("ceil", Unary::Ceil),
    ("round", Unary::Round), ("round_ties_even", Unary::RoundEven), ("sqrt", Unary::Sqrt),
    ("rsqrt", Unary::Rsqrt), ("cbrt", Unary::Cbrt), ("exp", Unary::Exp), ("exp_m1", Unary::Expm1),
    ("ln", Unary::Log), ("ln_1p", Unary::Log1p), ("sigmoid", Unary::Logistic),
    ("sin", Unary::Sin), ("cos", Unary::Cos), ("tan", Unary::Tan),
    ("asin", Unary::Asin), ("acos", Unary::Acos), ("atan", Unary::Atan),
    ("sinh", Unary::Sinh), ("cosh", Unary::Cosh), ("tanh", Unary::Tanh),
    ("asinh", Unary::Asinh), ("acosh", Unary::Acosh), ("atanh", Unary::Atanh),
    ("erf", Unary::Erf), ("erfc", Unary::Erfc),
    ("leading_zeros", Unary::LeadingZeros), ("count_ones", Unary::CountOnes),
];

#[rustfmt::skip]
const BINARY: &[(&str, Binary)] = &[
    ("min", Binary::Min), ("max", Binary::Max), ("atan2", Binary::Atan2),
    ("pow", Binary::Pow), ("powf", Binary::Pow), ("powi", Binary::Pow),
];

#[rustfmt::skip]
const REDUCTIONS: &[(&str, Reduction)] = &[
    ("sum", Reduction::Add), ("product", Reduction::Mul), ("min", Reduction::Min),
    ("max", Reduction::Max), ("all", Reduction::And), ("any", Reduction::Or),
];

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

impl Builder {
    pub fn method(&mut self, call: &ExprMethodCall) -> syn::Result<Term> {
        let (receiver, name) = (self.expr(&call.receiver)?, call.method.to_string());
        let is_reduction = matches!(&*name, "min" | "max") && call.args.is_empty();
        let value = match (&*name, &receiver) {
            (_, Term::Model(file)) => return self.call_model(file, call),
            ("map", _) => return self.map(receiver, call),
            ("cast", _) => {
                return arguments::<0>(call, "")
                    .and_then(|_| self.cast(&receiver, type_argument(call)?, call));
            }
            ("clamp", _) => {
                let [x, least, greatest] =
                    self.with_arguments(receiver, call, "least, greatest")?;
                self.graph.clamp(x, least, greatest).at(call)?
            }
            ("dot", _) => {
                let [a, b] = self.with_arguments(receiver, call, "other")?;
                self.graph.matmul(a, b).at(call)?
            }
            _ if let Some(op) = find(BINARY, &name).filter(|_| !is_reduction) => {
                let [a, b] = self.with_arguments(receiver, call, "other")?;
                self.graph.binary(op, a, b).at(call)?
            }
            _ => {
                let x = self.settle(&receiver, None, &call.receiver)?;
                return self.tensor_method(x, &name, call);
            }
        };
        Ok(Term::Tensor(value))
    }

    /// The receiver and the arguments, `N` in all, with one element type.
    pub fn with_arguments<const N: usize>(
        &mut self,
        receiver: Term,
        call: &ExprMethodCall,
        usage: &str,
    ) -> syn::Result<[Value; N]> {
        let exprs = [&*call.receiver].into_iter().chain(&call.args);
        let places: Vec<_> = exprs.map(|expr| expr as _).collect();
        let terms = [vec![receiver], self.all(&call.args)?].concat();
        let values = self.unify(&terms, &places)?;
        values
            .try_into()
            .map_err(|_| error(&call.method, format!("expected `{}({usage})`", call.method)))
    }

    fn tensor_method(&mut self, x: Value, name: &str, call: &ExprMethodCall) -> syn::Result<Term> {
        let value = match name {
            "quantize" => {
                let by = self.quantization(arguments(call, "scale, zero_point")?)?;
                self.graph.quantize(x, type_argument(call)?, by).at(call)?
            }
            "dequantize" => {
                let by = match self.graph.quantization(x).at(call)? {
                    Some(own) if call.args.is_empty() => own,
                    _ => self.quantization(arguments(call, "scale, zero_point")?)?,
                };
                self.graph.dequantize(x, by).at(call)?
            }
            "lfilter" | "sosfilt" => self.filter(x, call)?,
            "set_next" => {
                return Err(error(
                    &call.method,
                    "`set_next` gives no value; make it a statement of its own",
                ));
            }
            _ if let Some(term) = self.micro_method(x, name, call)? => return Ok(term),
            _ if let Some(result) = self.spectral_method(x, name, call) => result?,
            _ if let Some(value) = self.picture_method(x, name, call)? => value,
            _ if let Some(result) = self.of_elements(x, name) => {
                arguments::<0>(call, "").and(result.at(call))?
            }
            _ if let Some(value) = self.along_axes(x, name, call)? => value,
            _ => return self.shape_method(x, name, call),
        };
        Ok(Term::Tensor(value))
    }

    fn of_elements(&mut self, x: Value, name: &str) -> Option<Result<Value>> {
        let (element, graph) = (self.element(x), &mut self.graph);
        let mut logarithm = |factor| {
            let (log, factor) =
                (graph.unary(Unary::Log, x)?, Constant::from_float(element, factor)?);
            let factor = graph.constant(factor);
            graph.binary(Binary::Mul, log, factor)
        };
        Some(match name {
            "log2" => logarithm(LOG2_E),
            "log10" => logarithm(LOG10_E),
            "is_nan" => graph.binary(Binary::Ne, x, x),
            "relu" => {
                let zero = graph.constant(Constant::zero(element));
                graph.binary(Binary::Max, x, zero)
            }
            _ => graph.unary(find(UNARY, name)?, x),
        })
    }

    /// `name()` over everything, or `name_axis(axis)`.
    fn along_axes(
        &mut self,
        mut x: Value,
        name: &str,
        call: &ExprMethodCall,
    ) -> syn::Result<Option<Value>> {
        let stem = name.strip_suffix("_axis").unwrap_or(name);
        let reduction = find(REDUCTIONS, stem);
        if reduction.is_none() && !matches!(stem, "mean" | "argmax" | "argmin" | "softmax") {
            return Ok(None);
        }
        let (dims, mut axis) = (self.dims(x), 0);
        if stem != name {
            axis = self.size(arguments::<1>(call, "axis")?[0])?;
        } else if !call.args.is_empty() {
            return Err(error(
                &call.method,
                format!("expected `{name}()`, or `{name}_axis(axis)`"),
            ));
        } else if stem == "softmax" {
            axis = dims.len().saturating_sub(1);
        } else {
            x = self.graph.reshape(x, &[dims.iter().product()]).at(call)?;
        }
        let result = match (reduction, stem) {
            (Some(op), _) => self.graph.reduce(op, x, &[axis]),
            (_, "mean") => self.graph.mean(x, &[axis]),
            (_, "argmax") => self.graph.argmax(x, axis),
            (_, "argmin") => self.graph.argmin(x, axis),
            _ => self.graph.softmax(x, axis),
        };
        result.at(call).map(Some)
    }

    fn quantization(&mut self, [scale, zero_point]: [&Expr; 2]) -> syn::Result<Quantization> {
        let step = self.number(scale)?;
        match self.known(zero_point, 0, "an integer")?.numbers[0] {
            Number::Int(zero) if let Ok(zero) = zero.try_into() => {
                Quantization::new(step as f32, zero).at(scale)
            }
            _ => Err(error(zero_point, "a zero point is an `i32`")),
        }
    }
}
