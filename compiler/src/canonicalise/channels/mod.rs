//! Removes the channels of convolutions that are constant, or that nothing reads.
//!
//! A channel is a position along a tensor's last axis. Channels that an operation carries straight
//! through form a *class*, which is kept or removed as a whole, so nothing is ever rearranged at run
//! time. Classes start at a convolution, and end where another mixes them.
//!
//! A class is needed if anything but a convolution reads it, or if a needed output of a convolution
//! depends on it. An output does not depend on an input whose weights are zero, nor on one that is
//! constant and adds the same to every pixel; that sum moves into the bias. A constant that meets a
//! padded border adds less there, so it stays. Every channel that is kept has exactly its old value.

mod bounds;
mod classes;
mod layer;
mod narrow;

use crate::{
    Result,
    eval::{Budget, Interval},
    ir::*,
};
use classes::Classes;

/// `graph` without its dead channels, or `None` if it has none that `budget` is enough to find.
pub(super) fn remove_dead(graph: &Graph, budget: &mut Budget) -> Result<Option<Graph>> {
    if !graph.nodes().any(|(_, node)| matches!(node.op, Op::Conv(_))) {
        return Ok(None);
    }
    let Some(mut classes) = Classes::of(graph, budget) else { return Ok(None) };
    let needed = classes.needed();
    match needed.contains(&false) {
        true => narrow::rebuild(graph, &classes, &needed).map(Some),
        false => Ok(None),
    }
}

/// The size of the last axis, or 0 for a scalar or an unknown shape.
fn width(graph: &Graph, value: Value) -> usize {
    graph.dims(value).last().copied().unwrap_or(0)
}

/// How the channels of a result follow from those of its operands.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    /// Channel `c` comes from channel `c` of each of the first operands that is as wide.
    Parallel { operands: usize },
    /// Channel `c` is channel `(start + c) % width` of the operand: a slice, or a flattening.
    Cyclic { start: usize },
    /// The operands' channels, one after another.
    Joined,
}

impl Flow {
    /// `None` if the operation mixes channels, or is not understood.
    fn of(graph: &Graph, value: Value) -> Option<Self> {
        let (op, operands) = (graph.op(value), graph.operands(value));
        let &first = operands.first()?;
        if graph.ty(value).count() == 0 || !operands.iter().all(|&x| graph.ty(x).is_static()) {
            return None;
        }
        let (from, to) = (width(graph, first), width(graph, value));
        let last = graph.rank(first).wrapping_sub(1);
        let leaves_last_axis = match op {
            _ if to == 0 => return None,
            _ if op.is_elementwise() => return Some(Self::Parallel { operands: 3 }),
            _ if from == 0 => return None,
            Op::Concatenate(axis) if *axis == last => return Some(Self::Joined),
            Op::Concatenate(_) => {
                let operands = operands.len();
                return Some(Self::Parallel { operands });
            }
            Op::Reshape(_) if to % from == 0 => return Some(Self::Cyclic { start: 0 }),
            Op::Slice(axes) if axes[last].stride == 1 => {
                let start = axes[last].start;
                return Some(Self::Cyclic { start });
            }
            Op::Broadcast(_) => from == to,
            Op::Transpose(permutation) => permutation[last] == last,
            Op::Reverse(axes) | Op::Reduce { axes, .. } => !axes.contains(&last),
            Op::Composite(layer) => match layer.reach() {
                Reach::Rows(axes) | Reach::Reduces(axes) => !axes.contains(&last),
                Reach::Element(_) | Reach::Whole => false,
            },
            Op::Pad(axes) => axes[last] == PadAxis::default(),
            Op::Gather { axis, .. } => *axis < last,
            Op::ReduceWindow { window, .. } => window[last] == WindowAxis::UNIT,
            _ => false,
        };
        leaves_last_axis.then_some(Self::Parallel { operands: 1 })
    }

    /// Whether the channels of operand `index` of `value` flow into its own.
    fn carries(self, graph: &Graph, value: Value, index: usize) -> bool {
        match self {
            Self::Parallel { operands } => {
                let operand = graph.operands(value)[index];
                index < operands && width(graph, operand) == width(graph, value)
            }
            Self::Cyclic { .. } | Self::Joined => true,
        }
    }
}

/// What is known of each channel of a value that descends from a convolution.
#[derive(Clone)]
struct Channels {
    /// A member of its class.
    members: std::rc::Rc<[usize]>,
    bounds: std::rc::Rc<[Interval]>,
}
