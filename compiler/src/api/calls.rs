//! Calling one graph from another, and crossing between floats and quantised integers.

use super::{Graph, Quantization, Value};
use crate::{
    ElementType, Result,
    error::{ensure, error},
    ir::{self, Quantize, Ties},
};

/// Calls and quantisation.
impl Graph {
    /// Applies `callee` to one argument for each of its inputs, and gives its outputs.
    ///
    /// Its operations are copied in, so they are optimised with the rest. If it has state, each call
    /// gets its own. Results keep the [`quantization`](Self::quantization) of its outputs.
    pub fn call(&mut self, callee: &Self, arguments: &[Value]) -> Result<Vec<Value>> {
        let arguments = self.own_all(arguments)?;
        self.check_arguments(callee, &arguments)?;
        // A failure part way would leave states without their next values.
        let before = (!callee.ir.states().is_empty()).then(|| self.ir.clone());
        let results = self.ir.inline(&callee.ir, &arguments).inspect_err(|_| {
            self.ir.origin = None;
            if let Some(before) = before {
                self.ir = before;
            }
        })?;
        for (&result, port) in results.iter().zip(&callee.ir.outputs) {
            self.quantizations.extend(port.quantization.map(|by| (result, by)));
        }
        self.track_files(callee);
        Ok(self.wrap_all(&results))
    }

    /// As [`call`](Self::call), but takes and gives `f32` wherever `callee` has a quantised tensor.
    pub fn predict(&mut self, callee: &Self, arguments: &[Value]) -> Result<Vec<Value>> {
        let mut arguments = arguments.to_vec();
        for (index, (argument, port)) in arguments.iter_mut().zip(callee.inputs()).enumerate() {
            if let Some(by) = port.quantization {
                *argument = self
                    .quantize(*argument, port.ty.element(), by)
                    .map_err(|error| error.at(format_args!("input {index} ({:?})", port.name)))?;
            }
        }
        let mut results = self.call(callee, &arguments)?;
        for (result, port) in results.iter_mut().zip(callee.outputs()) {
            if let Some(by) = port.quantization {
                *result = self.dequantize(*result, by)?;
            }
        }
        Ok(results)
    }

    /// `round(x / scale) + zero_point` for `f32`, saturated to an integer type of 8 or 16 bits.
    ///
    /// Ties go away from zero, and NaN becomes the zero point.
    pub fn quantize(&mut self, x: Value, to: ElementType, by: Quantization) -> Result<Value> {
        let (x, by) = (self.own(x)?, by.0.of(to)?);
        ensure!(
            self.ir.element(x) == ElementType::F32,
            "only f32 can be quantised, not {}",
            self.ir.ty(x)
        );
        ensure!(to.size() <= 2, "quantised integers have 8 or 16 bits, unlike {to}");
        let stored = self.ir.quantize(x, Quantize::new(to, by, Ties::Away))?;
        self.quantizations.insert(stored, by);
        Ok(self.wrap(stored))
    }

    /// `scale · (x − zero_point)` as `f32`, for integers that fit in `i32`.
    pub fn dequantize(&mut self, x: Value, by: Quantization) -> Result<Value> {
        let x = self.own(x)?;
        let element = self.ir.element(x);
        let by = by.0.of(element)?;
        ensure!(
            element.size() <= 2 || element == ElementType::I32,
            "{element} is too wide to dequantise"
        );
        self.build(|graph| graph.dequantize(x, by))
    }

    /// What the integers of `value` stand for, if it is a quantised parameter, a result of
    /// [`quantize`](Self::quantize) or [`call`](Self::call), or a rearrangement of one of those.
    pub fn quantization(&self, value: Value) -> Result<Option<Quantization>> {
        let mut value = self.own(value)?;
        loop {
            if let Some(&by) = self.quantizations.get(&value) {
                return Ok(Some(Quantization(by)));
            }
            if self.ir.op(value).properties().picks != ir::Picks::First {
                return Ok(None);
            }
            value = self.ir.operands(value)[0];
        }
    }

    fn check_arguments(&self, callee: &Self, arguments: &[ir::Value]) -> Result<()> {
        let inputs = callee.inputs();
        ensure!(
            arguments.len() == inputs.len(),
            "the model takes {} inputs, not {}",
            inputs.len(),
            arguments.len()
        );
        for (index, (port, &argument)) in inputs.iter().zip(arguments).enumerate() {
            let (expected, given) = (&port.ty.0, self.ir.ty(argument));
            let fits = match given.is_static() {
                true => expected.admits(given),
                false => expected == given || *expected == crate::Type::unranked(given.element).0,
            };
            if !fits {
                let name = &port.name;
                let error = error!("input {index} ({name:?}) must be {expected}, not {given}");
                return Err(error.help(match expected.element == given.element {
                    true => "reshape it first",
                    false if port.quantization.is_some() => "`predict` takes f32, and quantises it",
                    false => "convert it first",
                }));
            }
        }
        Ok(())
    }

    pub(super) fn track_files(&mut self, other: &Self) {
        for file in &other.files {
            if !self.files.contains(file) {
                self.files.push(file.clone());
            }
        }
    }
}
