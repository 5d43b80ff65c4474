//! The discrete Fourier transform of complex points, in O(n log n) for any n.
//!
//! The body is made of shorter transforms, or of longer ones that have small factors. So a length
//! that no kernel takes still does most of its work in kernels.

use std::f64::consts::PI;

use super::{Definition, Reach, attributes, exactly};
use crate::{Result, error::ensure, ir::*, limits};

/// Up to these lengths a matrix product is quickest: for any number, and for a prime.
const MOST_DIRECT: [usize; 2] = [16, 31];

attributes! {
    /// `(z: [.., n, 2])`: `Σ z[j] · e^(−2πi jk / n)`, or the inverse of that.
    struct Fourier {
        is_inverse: bool,
    }
}

impl Definition for Fourier {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [z] = exactly(operands)?;
        let dims = graph.dims(z).to_vec();
        let points = if graph.parts_axis(z)? == 0 { 0 } else { dims[dims.len() - 2] };
        // A prime is transformed by way of a length of up to four times its own.
        ensure!(
            (1..=4 * limits::TRANSFORM_POINTS).contains(&points),
            "it cannot take {points} points"
        );
        let rows = graph.reshape(z, &[graph.ty(z).count() / (2 * points), points, 2])?;
        let y = match self.is_inverse {
            true => inverse(graph, rows)?,
            false => forward(graph, rows, points)?,
        };
        Ok(vec![graph.reshape(y, &dims)?])
    }
}

/// The forward transform of `[.., n, 2]`, as a composite of its own.
pub(super) fn nested(graph: &mut Graph, z: Value) -> Result<Value> {
    graph.add(Fourier { is_inverse: false }.into(), &[z])
}

/// Exchanging the parts before and after turns every angle the other way.
fn inverse(graph: &mut Graph, z: Value) -> Result<Value> {
    let points = graph.dims(z)[1];
    graph
        .formula([z], |[z]| z.then(Graph::swap_parts).then(nested).then(Graph::swap_parts) / points)
}

fn forward(graph: &mut Graph, z: Value, points: usize) -> Result<Value> {
    let rough = without_small_factors(points);
    let divisor = (1..=points.isqrt()).rfind(|&it| points.is_multiple_of(it)).unwrap_or(1);
    match divisor {
        _ if points <= MOST_DIRECT[usize::from(divisor == 1)] => direct(graph, z, points),
        1 => by_convolution(graph, z, points),
        _ if rough != 1 && rough != points => in_two_steps(graph, z, rough, points / rough),
        _ => in_two_steps(graph, z, divisor, points / divisor),
    }
}

/// `number` without its factors of 2, 3 and 5, which kernels take.
fn without_small_factors(mut number: usize) -> usize {
    for factor in [2, 3, 5] {
        while number.is_multiple_of(factor) {
            number /= factor;
        }
    }
    number
}

/// `e^(−2πi · power / order)`, exact on the axes.
pub(crate) fn root_of_unity(power: u64, order: usize) -> [f64; 2] {
    let (quarters, order) = (4 * (power % order as u64), order as u64);
    let (sin, cos) = libm::sincos(PI / 2.0 * (quarters % order) as f64 / order as f64);
    [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][(quarters / order) as usize]
}

/// A complex constant of the shape `dims`, whose element `n` is the root of unity to `power(n)`.
fn roots(
    element: ElementType,
    dims: &[usize],
    order: usize,
    power: &dyn Fn(u64) -> u64,
) -> Result<Tensor> {
    let mut parts = Vec::new();
    for index in 0..dims.iter().product::<usize>() as u64 {
        parts.extend(root_of_unity(power(index), order));
    }
    Tensor::new(element, &[dims, &[2]].concat(), parts)
}

fn direct(graph: &mut Graph, z: Value, points: usize) -> Result<Value> {
    let mut matrix = Vec::new();
    for row in 0..2 * points as u64 {
        for bin in 0..points as u64 {
            let [re, im] = root_of_unity(row / 2 * bin, points);
            matrix.extend(if row % 2 == 0 { [re, im] } else { [-im, re] });
        }
    }
    let matrix = graph.constant(Tensor::new(graph.element(z), &[2 * points; 2], matrix)?);
    let rows = graph.reshape(z, &[graph.dims(z)[0], 2 * points])?;
    graph.matmul(rows, matrix)
}

/// Cooley and Tukey: with the points as a matrix, transform its columns, turn, and transform its rows.
fn in_two_steps(graph: &mut Graph, z: Value, height: usize, width: usize) -> Result<Value> {
    let power = |index| (index / width as u64) * (index % width as u64);
    let turns = graph.constant(roots(graph.element(z), &[height, width], height * width, &power)?);
    let matrices = graph.reshape(z, &[graph.dims(z)[0], height, width, 2])?;
    let flip = |graph: &mut Graph, z| graph.transpose(z, &[0, 2, 1, 3]);
    graph.formula([matrices], |[z]| {
        let columns = z.then(flip).then(nested).then(flip);
        columns.then(|graph, z| graph.complex_product(z, turns)).then(nested).then(flip)
    })
}

/// Bluestein: as `2jk = j² + k² − (k − j)²`, the transform is a convolution between two chirps.
fn by_convolution(graph: &mut Graph, z: Value, points: usize) -> Result<Value> {
    let mut padded = (2 * points - 1).next_multiple_of(4);
    while without_small_factors(padded) != 1 {
        padded += 4;
    }
    let (element, order) = (graph.element(z), 2 * points);
    let chirp = graph.constant(roots(element, &[points], order, &|index| index * index)?);
    // Taps further than `points` from either end reach only the results that are dropped.
    let backward = |index: u64| index.min(padded as u64 - index).pow(2) * (order as u64 - 1);
    let filter = graph.constant(roots(element, &[padded], order, &backward)?);
    let response = nested(graph, filter)?;
    let times = |by| move |graph: &mut Graph, z| graph.complex_product(z, by);
    graph.formula([z], |[z]| {
        let spectrum = z.then(times(chirp)).then(|graph, z| graph.resize_axis(z, 1, padded));
        let filtered = spectrum.then(nested).then(times(response));
        let signal = filtered.then(|graph, z| graph.add(Fourier { is_inverse: true }.into(), &[z]));
        signal.slice(1, 0, points).then(times(chirp))
    })
}
