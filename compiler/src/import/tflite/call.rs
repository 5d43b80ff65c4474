//! One operator being lowered: its operands in the graph, their quantisation, and its options.

use std::rc::Rc;

use super::{
    flatbuffer::Record,
    schema::{Operator, Subgraph},
    tensor::TensorInfo,
};
use crate::{
    Result,
    error::{bail, ensure, error},
    import::allowance::Allowance,
    ir::{ElementType, Graph, Quantization, Tensor, Value},
    limits,
    list::IntoList,
};

pub(super) struct OperatorCall<'a> {
    pub subgraph: &'a Subgraph<'a>,
    pub operator: &'a Operator<'a>,
    /// Shorthand for `operator.options`.
    pub options: Record<'a>,
    /// `None` for an input that was left out, or a variable tensor that the operator reads for itself.
    pub values: Vec<Option<Value>>,
    /// Whether `u8` tensors appear as `i8`, with values and zero points less 128.
    pub is_recentred: bool,
    pub allowance: Rc<Allowance>,
}

impl<'a> OperatorCall<'a> {
    pub fn optional_input(&self, index: usize) -> Option<Value> {
        self.values.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Result<Value> {
        self.optional_input(index).ok_or_else(|| error!("it lacks its input {index}"))
    }

    /// Every input, of which none may be left out.
    pub fn inputs(&self) -> Result<Vec<Value>> {
        (0..self.values.len()).map(|index| self.input(index)).into_list()
    }

    pub fn input_info(&self, index: usize) -> Result<&'a TensorInfo<'a>> {
        match self.operator.inputs.get(index) {
            Some(&Some(tensor)) => Ok(&self.subgraph.tensors[tensor]),
            _ => bail!("it lacks its input {index}"),
        }
    }

    pub fn output_info(&self, index: usize) -> Result<&'a TensorInfo<'a>> {
        match self.operator.outputs.get(index) {
            Some(&tensor) => Ok(&self.subgraph.tensors[tensor]),
            None => bail!("it lacks its output {index}"),
        }
    }

    /// The element type of the first output.
    pub fn output_element(&self) -> Result<ElementType> {
        Ok(match self.output_info(0)?.element()? {
            ElementType::U8 if self.is_recentred => ElementType::I8,
            element => element,
        })
    }

    /// The type of an output that holds positions or sizes.
    pub fn index_element(&self, index: usize) -> Result<ElementType> {
        let info = self.output_info(index)?;
        match info.element()? {
            element @ (ElementType::I32 | ElementType::I64) => Ok(element),
            element => bail!("{info} is {element}, but must be i32 or i64"),
        }
    }

    pub fn input_quantization(&self, index: usize) -> Result<Quantization> {
        let info = self.input_info(index)?;
        Ok(self.recentre(info, info.quantization()?))
    }

    /// The one scale of an input that holds weights, which must have no zero point.
    pub fn weight_scale(&self, index: usize) -> Result<f32> {
        match self.input_quantization(index)? {
            Quantization { scale, zero_point: 0 } => Ok(scale),
            _ => bail!("the weights in its input {index} must have no zero point"),
        }
    }

    /// Of the first output.
    pub fn output_quantization(&self) -> Result<Quantization> {
        let info = self.output_info(0)?;
        Ok(self.recentre(info, info.quantization()?))
    }

    /// One entry for the whole input, or one for each of its channels.
    pub fn channel_quantizations(&self, index: usize) -> Result<Vec<Quantization>> {
        let info = self.input_info(index)?;
        let channels = info.channel_quantizations()?.into_iter();
        Ok(channels.map(|by| self.recentre(info, by)).into_list())
    }

    fn recentre(&self, info: &TensorInfo, mut by: Quantization) -> Quantization {
        if self.is_recentred && info.ty.element() == Some(ElementType::U8) {
            by.zero_point -= 128;
        }
        by
    }

    /// An input that has to be known at build time, such as a shape or an axis.
    pub fn constant(&self, graph: &Graph, index: usize) -> Result<Tensor> {
        let (info, value) = (self.input_info(index)?, self.input(index)?);
        self.allowance.known(graph, value).ok_or_else(|| {
            let cause = match graph.node(value.node).varies {
                true => "is not known until the model runs",
                false => "takes more work to compute than the limit on folding allows",
            };
            error!("its input {index}, {info}, {cause}")
                .help("all memory is planned at build time, so make it a constant in the export")
        })
    }

    /// `value` as a constant node if it is known, which is how kernels take their weights.
    pub fn folded(&self, graph: &mut Graph, value: Value) -> Value {
        if graph.is_constant(value) {
            return value;
        }
        self.allowance.known(graph, value).map_or(value, |tensor| graph.constant(tensor))
    }

    /// The elements of a short [`constant`](Self::constant), which must fit in `i32`.
    pub fn ints(&self, graph: &Graph, index: usize) -> Result<Vec<i64>> {
        self.ints_up_to(graph, index, limits::LISTED)
    }

    /// As [`ints`](Self::ints), for a list that may be longer.
    pub fn ints_up_to(&self, graph: &Graph, index: usize, most: usize) -> Result<Vec<i64>> {
        let count = graph.ty(self.input(index)?).count();
        ensure!(count <= most, "its input {index} has {count} numbers, and at most {most} fit");
        let tensor = self.constant(graph, index)?;
        let values = tensor.ints();
        if !tensor.element().is_integer() || values.iter().any(|&n| i32::try_from(n).is_err()) {
            bail!("its input {index} must hold integers that fit in 32 bits");
        }
        Ok(values)
    }

    /// The one element of a [`constant`](Self::constant).
    pub fn int(&self, graph: &Graph, index: usize) -> Result<i64> {
        match self.ints(graph, index)?[..] {
            [only] => Ok(only),
            ref all => bail!("its input {index} must be one number, not {}", all.len()),
        }
    }

    /// The elements of a [`constant`](Self::constant), of which none may be negative.
    pub fn sizes(&self, graph: &Graph, index: usize) -> Result<Vec<usize>> {
        let size = |n| {
            usize::try_from(n).map_err(|_| error!("its input {index} has the negative size {n}"))
        };
        self.ints(graph, index)?.into_iter().map(size).into_list()
    }

    /// A [`constant`](Self::constant) with an amount before and after each of `count` axes.
    pub fn margins(&self, graph: &Graph, index: usize, count: usize) -> Result<Vec<[usize; 2]>> {
        let sizes = self.sizes(graph, index)?;
        if sizes.len() != 2 * count {
            bail!(
                "its input {index} has {} numbers, not two for each of {count} axes",
                sizes.len()
            );
        }
        Ok(sizes.as_chunks().0.to_vec())
    }

    /// An option that lists axes or sizes.
    pub fn listed_option(&self, slot: usize) -> Result<Vec<i64>> {
        let numbers =
            self.options.vector::<i32>(slot, limits::LISTED, "dimensions in its options")?;
        Ok(numbers.into_iter().map(i64::from).into_list())
    }

    /// An `int` option that is at least 1. `default` is the schema's.
    pub fn positive_option(&self, slot: usize, name: &str, default: i32) -> Result<usize> {
        match self.options.optional(slot)?.unwrap_or(default) {
            value @ 1.. => Ok(value as usize),
            value => bail!("its {name} is {value}, but must be at least 1"),
        }
    }
}

/// An axis that counts from the end if it is negative.
pub(super) fn resolve_axis(axis: impl Into<i64>, rank: usize) -> Result<usize> {
    let (axis, count) = (axis.into(), rank as i64);
    if !(-count..count).contains(&axis) {
        bail!("axis {axis} is out of range for {rank} dimensions");
    }
    Ok(axis.rem_euclid(count) as usize)
}
