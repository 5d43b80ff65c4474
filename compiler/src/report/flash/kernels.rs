//! The code of the runtime's kernels.

use std::collections::HashMap;

use super::{Bill, Core, helpers, prices};
use crate::{
    ir::{Composite, ElementType, Op},
    lower::{Computed, Job, nest::unrolls},
};

/// The row for a kernel that has none of its own. It is dearer than any that has.
pub(super) const UNKNOWN: &str = "other kernel";

/// The longest row that `name` starts with.
pub(super) fn family(name: &str) -> &'static str {
    let rows = prices::rows_with("family").filter(|row| name.starts_with(row));
    rows.max_by_key(|row| row.len()).unwrap_or(UNKNOWN)
}

/// The jobs that call a kernel, by the instance of its generic code that each gets.
pub(super) type Callers<'a> = HashMap<&'a str, Vec<&'a Job>>;

/// Adds the kernel called `name`.
pub(super) fn count(name: &str, callers: &Callers, core: Core, bill: &mut Bill) {
    let family = family(name);
    bill.link(family, "family");
    bill.add(family, "tile", 1);
    bill.add(family, "variant", callers.len() - 1);
    for jobs in callers.values() {
        bill.add(family, "layer", jobs.len());
        if let Some(points) = jobs[0].result.as_ref().and_then(transformed_points) {
            // The code of a pass grows with the logarithm of its radix.
            bill.add(family, "alone", points.ilog2() as usize + 1);
        } else if let [Job { result: Some(result), .. }] = jobs[..] {
            let lanes = name.rsplit('x').next().and_then(|lanes| lanes.parse().ok());
            bill.add(family, "alone", unrolled_steps(result, lanes.unwrap_or(1)));
        } else {
            bill.add(family, "shared", 1);
        }
    }
    if name.contains("f32") {
        helpers::link_floats(
            ElementType::F32,
            &[helpers::ARITHMETIC, helpers::COMPARISON],
            core,
            bill,
        );
    }
    if name.contains("softmax_f32") {
        helpers::link_function("exp", ElementType::F32, core, bill);
    }
    if name.contains("mean") && !core.has_divide {
        bill.link("32-bit division", super::ANY);
    }
}

/// The complex points of a Fourier transform in floats.
fn transformed_points(Computed { graph, value }: &Computed) -> Option<usize> {
    let Op::Composite(layer) = graph.op(*value) else { return None };
    match &**layer {
        Composite::Fourier(_) => graph.dims(*value).iter().rev().nth(1).copied(),
        Composite::Spectrum(layer) => Some(layer.length / 2),
        Composite::Waveform(layer) => Some(layer.length / 2),
        _ => None,
    }
}

/// The most multiply-accumulates that a short loop, and a longer one, are seen to be unrolled to.
const MOST_PRODUCTS: [usize; 2] = [1200, 100];

/// The most taps that other windows are seen to be unrolled to.
const MOST_TAPS: usize = 9;

/// LLVM specialises a kernel in plain Rust for its only layer, and unrolls it. This is to how many
/// products, for a convolution in floats over `lanes` channels at a time, and else how many taps.
fn unrolled_steps(Computed { graph, value }: &Computed, lanes: usize) -> usize {
    let mut sources =
        std::iter::successors(Some(*value), |&it| graph.operands(it).first().copied());
    let steps = sources.find_map(|value| match graph.op(value) {
        Op::Conv(conv) => {
            let &[outputs, height, width, depth] = graph.dims(graph.operands(value)[1]) else {
                return None;
            };
            if graph.element(value) != ElementType::F32 || (depth == 1 && conv.groups == outputs) {
                return Some((height * width).min(MOST_TAPS));
            }
            let mut products = lanes;
            let &[_, rows, columns, _] = graph.dims(value) else { return None };
            for trips in [depth, width, height, outputs.div_ceil(lanes), columns, rows] {
                if products * trips > MOST_PRODUCTS[usize::from(trips > unrolls::TRIPS_SIMULATED)] {
                    break;
                }
                products *= trips;
            }
            Some(products)
        }
        Op::ReduceWindow { window, .. } => {
            Some(window.iter().map(|axis| axis.size).product::<usize>().min(MOST_TAPS))
        }
        _ => None,
    });
    steps.unwrap_or(0)
}
