//! Operations that combine many elements into each result.

use super::{distinct_axes, one_for_each_axis, without_axes};
use crate::{
    Result,
    error::{bail, ensure},
    ir::*,
    limits,
    list::IntoList,
};

pub(super) fn reduce(op: BinaryOp, axes: &[usize], x: &Type) -> Result<Type> {
    let reduces = op.accepts(x.element) && op.identity(x.element).is_some();
    ensure!(reduces, "{} cannot reduce {}", op.name(), x.element);
    Ok(Type::new(x.element, without_axes(x.dims(), axes)?))
}

pub(super) fn reduce_window(op: WindowOp, window: &[WindowAxis], x: &Type) -> Result<Type> {
    one_for_each_axis(window.len(), x.dims())?;
    let takes_bool = matches!(op, WindowOp::Min | WindowOp::Max);
    ensure!(takes_bool || x.element != ElementType::Bool, "not defined for bool");
    let dims = window.iter().zip(x.dims()).map(|(axis, &size)| slide(axis, size));
    Ok(Type::new(x.element, dims.into_list::<Result<Vec<_>>>()?))
}

/// The positions of a window along an axis of `input` cells.
fn slide(axis: &WindowAxis, input: usize) -> Result<usize> {
    let most = limits::TENSOR_BYTES;
    ensure!(
        [axis.size, axis.stride, axis.dilation, axis.extent()]
            .iter()
            .all(|n| (1..=most).contains(n)),
        "a window's size, stride and dilation must be at least 1, and of a plausible size"
    );
    ensure!(axis.low.max(axis.high) <= most, "the padding is implausibly large");
    let padded = axis.low + input + axis.high;
    ensure!(
        axis.extent() <= padded,
        "a window of {} does not fit in {padded} cells",
        axis.extent()
    );
    Ok((padded - axis.extent()) / axis.stride + 1)
}

pub(super) fn dot(axes: &DotAxes, a: &Type, b: &Type) -> Result<Type> {
    ensure!(
        a.element == b.element && a.element != ElementType::Bool,
        "it takes numbers of one type"
    );
    let sides = [a.dims(), b.dims()];
    for (side, dims) in sides.iter().enumerate() {
        distinct_axes(&[&axes.batch[side][..], &axes.contracting[side]].concat(), dims.len())?;
    }
    let sizes = |side: usize, axes: &[usize]| {
        axes.iter().map(|&axis| sides[side][axis]).into_list::<Vec<_>>()
    };
    for (kind, [left, right]) in [("batch", &axes.batch), ("contracted", &axes.contracting)] {
        let (left, right) = (sizes(0, left), sizes(1, right));
        ensure!(left == right, "the {kind} dimensions {left:?} and {right:?} differ");
    }
    let free = |side: usize| sizes(side, &axes.free(side, sides[side].len()));
    Ok(Type::new(a.element, [sizes(0, &axes.batch[0]), free(0), free(1)].concat()))
}

pub(super) fn convolution(conv: &Conv, x: &Type, filter: &Type, bias: &Type) -> Result<Type> {
    let (&[batch, height, width, channels], &[outputs, rows, columns, depth]) =
        (x.dims(), filter.dims())
    else {
        bail!("the input and the filter must have four dimensions")
    };
    let elements = [x.element, filter.element, bias.element];
    let floats = x.element.is_float() && elements == [x.element; 3] && conv.zero_point == 0;
    ensure!(
        floats || elements.iter().all(|element| element.is_integer()),
        "the element types do not go together"
    );
    ensure!(
        bias.dims() == [outputs],
        "the bias must have one entry for each of {outputs} channels"
    );
    ensure!(
        conv.groups > 0
            && depth.checked_mul(conv.groups) == Some(channels)
            && outputs % conv.groups == 0,
        "{channels} input and {outputs} output channels do not make {} groups of depth {depth}",
        conv.groups
    );
    ensure!(
        conv.window.map(|axis| axis.size) == [rows, columns],
        "the window is not the filter's size"
    );
    let dims = [batch, slide(&conv.window[0], height)?, slide(&conv.window[1], width)?, outputs];
    Ok(Type::new(bias.element, dims))
}
