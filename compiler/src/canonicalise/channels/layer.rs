//! What the weights of one convolution say about its channels.

use std::{collections::BTreeSet, ops::Range};

use super::Interval;
use crate::{
    ir::*,
    list::{IntoList, MapEach},
};

/// A convolution with constant weights.
pub(super) struct ConstantConv<'a> {
    pub conv: Conv,
    pub input: Value,
    pub outputs: usize,
    /// Input channels in a group.
    pub depth: usize,
    pub filter: &'a Tensor,
    pub bias: &'a Tensor,
    /// The filter, if it and the input are integers of up to 16 bits, whose sums fit in `i64`.
    /// Nothing is concluded from float weights, because zero times infinity is not zero.
    weights: Option<Vec<i64>>,
    /// Along each axis, every range of taps that some window has inside the input.
    coverage: [BTreeSet<(usize, usize)>; 2],
}

impl<'a> ConstantConv<'a> {
    pub fn of(graph: &'a Graph, value: Value) -> Option<Self> {
        let (&Op::Conv(conv), &[input, filter, bias]) = (graph.op(value), graph.operands(value))
        else {
            return None;
        };
        let (filter, bias) = (graph.as_constant(filter)?, graph.as_constant(bias)?);
        if filter.count() == 0 || graph.ty(value).count() == 0 {
            return None;
        }
        let is_narrow = filter.element().size() <= 2
            && graph.element(input).size() <= 2
            && conv.zero_point.unsigned_abs() <= 1 << 16;
        let coverage = [0, 1].map_each(|axis| {
            let (cells, positions) = (graph.dims(input)[axis + 1], graph.dims(value)[axis + 1]);
            let taps = |position| taps_inside(&conv.window[axis], position, cells);
            (0..positions).map(taps).map(|taps| (taps.start, taps.end)).collect()
        });
        Some(Self {
            conv,
            input,
            outputs: filter.dims()[0],
            depth: filter.dims()[3],
            filter,
            bias,
            weights: is_narrow.then(|| filter.ints()),
            coverage,
        })
    }

    pub fn taps(&self) -> usize {
        self.conv.window[0].size * self.conv.window[1].size
    }

    /// The weights of one output, as `[tap][channel of its group]`.
    fn row(&self, output: usize) -> Option<&[i64]> {
        let length = self.taps() * self.depth;
        Some(&self.weights.as_ref()?[output * length..][..length])
    }

    /// Whether `output` has a weight on `channel` that may matter.
    pub fn reads(&self, output: usize, channel: usize) -> bool {
        self.row(output)
            .is_none_or(|row| row[channel..].iter().step_by(self.depth).any(|&w| w != 0))
    }

    /// `x − zero_point` for a channel within `bounds`, if that adds the same to every pixel.
    pub fn uniform_input(&self, bounds: Interval) -> Option<i128> {
        let centred = bounds.as_point()? - i128::from(self.conv.zero_point);
        let is_unpadded = |axis: usize| {
            let whole = (0, self.conv.window[axis].size);
            self.coverage[axis].iter().all(|&taps| taps == whole)
        };
        let is_uniform = centred == 0 || (is_unpadded(0) && is_unpadded(1));
        (is_uniform && self.weights.is_some()).then_some(centred)
    }

    /// The input channels that cannot be folded into the bias.
    pub fn varying_inputs(&self, bounds: &[Interval]) -> Vec<usize> {
        (0..bounds.len())
            .filter(|&channel| self.uniform_input(bounds[channel]).is_none())
            .into_list()
    }

    /// `Σ weight · centred` over the taps of `output`, for each `(channel, centred)` of `inputs`.
    pub fn contribution(&self, output: usize, inputs: &[(usize, i128)]) -> i128 {
        let taps = self.row(output).unwrap_or_default().chunks_exact(self.depth);
        let term = |tap: &[i64], &(channel, x): &(usize, i128)| i128::from(tap[channel]) * x;
        taps.flat_map(|tap| inputs.iter().map(move |input| term(tap, input))).sum()
    }

    /// The bounds of each output channel, from those of each input channel.
    pub fn output_bounds(&self, inputs: &[Interval]) -> Vec<Interval> {
        let element = self.bias.element();
        if self.weights.is_none() {
            return vec![Interval::of(element); self.outputs];
        }
        let centre = |end: i128| end as i64 - i64::from(self.conv.zero_point);
        let inputs: Vec<_> = (inputs.iter().map(|x| [centre(x.low), centre(x.high)])).into_list();
        let mut taps = vec![[0; 2]; self.taps()];
        let bounds = |output: usize| {
            let group = output / (self.outputs / self.conv.groups);
            let inputs = &inputs[group * self.depth..][..self.depth];
            tap_bounds(self.row(output).unwrap_or_default(), inputs, &mut taps);
            let ([low, high], bias) = (self.window_bounds(&taps), self.bias.get(output).int());
            Interval::new(bias + i128::from(low), bias + i128::from(high)).wrapped(element)
        };
        (0..self.outputs).map(bounds).into_list()
    }

    /// The least and greatest sum of `taps` over every way in which a window meets the borders.
    fn window_bounds(&self, taps: &[[i64; 2]]) -> [i64; 2] {
        // Past this many ways, each tap is taken as present or absent on its own.
        const MOST_WAYS: usize = 25;
        if self.coverage[0].len() * self.coverage[1].len() > MOST_WAYS {
            let add =
                |[low, high]: [i64; 2], tap: &[i64; 2]| [low + tap[0].min(0), high + tap[1].max(0)];
            return taps.iter().fold([0; 2], add);
        }
        let mut bounds = [i64::MAX, i64::MIN];
        for &(top, bottom) in &self.coverage[0] {
            for &(left, right) in &self.coverage[1] {
                let (mut low, mut high) = (0, 0);
                for row in top..bottom {
                    for tap in &taps[row * self.conv.window[1].size..][left..right] {
                        (low, high) = (low + tap[0], high + tap[1]);
                    }
                }
                bounds = [bounds[0].min(low), bounds[1].max(high)];
            }
        }
        bounds
    }
}

/// The taps of window number `position` that lie on one of `cells`.
fn taps_inside(window: &WindowAxis, position: usize, cells: usize) -> Range<usize> {
    let first_at = |cell: usize| {
        let distance = (window.low + cell).saturating_sub(position * window.stride);
        distance.div_ceil(window.dilation).min(window.size)
    };
    first_at(0)..first_at(cells)
}

/// Sets each of `taps` to the least and greatest sum of its weights in `row` times `inputs`.
fn tap_bounds(row: &[i64], inputs: &[[i64; 2]], taps: &mut [[i64; 2]]) {
    let depth = inputs.len();
    for (tap, weights) in taps.iter_mut().zip(row.chunks_exact(depth)) {
        // This runs for every weight of the model, unoptimised, where iterators cost calls.
        let (mut low, mut high, mut channel) = (0, 0, 0);
        while channel < depth {
            let (weight, ends) = (weights[channel], inputs[channel]);
            low += weight * ends[(weight < 0) as usize];
            high += weight * ends[(weight >= 0) as usize];
            channel += 1;
        }
        *tap = [low, high];
    }
}
