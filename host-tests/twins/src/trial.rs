//! A graph of one layer in the IR's text form, with inputs for it.

use std::fmt::Debug;

use fastrand::Rng;
use microfuse_harness::{Element, Samples, Tolerance};

/// A graph of one layer, with inputs for it.
pub struct Trial {
    pub name: String,
    pub text: String,
    pub inputs: Vec<Samples>,
    /// For a layer that rounds: each sample's true result, and how near to it a run must come.
    pub exact: Option<(Vec<Vec<u8>>, Tolerance)>,
}

impl Trial {
    /// `body` computes `%y` from `%x0`, `%x1` and so on, one for each of `inputs`.
    pub fn new(name: String, inputs: Vec<Samples>, body: &str) -> Self {
        let parameters = inputs.iter().enumerate().map(|(number, input)| {
            format!("%x{number} = parameter {}{:?}\n", input.element.rust_type(), input.shape)
        });
        let text = format!("graph {{\n{}{body}\nreturn %y\n}}\n", parameters.collect::<String>());
        Trial { name, text, inputs, exact: None }
    }
}

/// The line that defines a constant.
pub fn constant(name: &str, element: &str, shape: &[usize], values: &[impl Debug]) -> String {
    format!("%{name} = constant {element}{shape:?} {values:?}\n")
}

/// The mantissa and the shift of `scale`.
pub fn multiplier(scale: f64) -> [i32; 2] {
    let shift = scale.log2().floor() as i32 + 1;
    [(scale * 2_f64.powi(31 - shift)) as i32, shift]
}

/// The line that defines `%to` as `%from` times `scales`, which run along the last axis.
pub fn requantize(to: &str, from: &str, scales: &[f64], attributes: &str) -> String {
    let (mantissas, shifts): (Vec<_>, Vec<_>) =
        scales.iter().map(|&scale| <(i32, i32)>::from(multiplier(scale))).unzip();
    let shape = &[scales.len()][..usize::from(scales.len() > 1)];
    constant(&format!("{to}_mantissa"), "i32", shape, &mantissas)
        + &constant(&format!("{to}_shift"), "i32", shape, &shifts)
        + &format!("%{to} = requantize %{from}, %{to}_mantissa, %{to}_shift {attributes}\n")
}

/// A zero point for int8: often the least value, as it is behind a ReLU.
pub fn zero_point(random: &mut Rng) -> i32 {
    let any = random.i32(-128..=127);
    pick(random, &[-128, -128, 0, 127, any, any, any, any / 4])
}

/// The zero point and clamp of an int8 result: no activation, a ReLU, or any bounds.
pub fn int8_output(random: &mut Rng, zero_point: i32) -> String {
    let any = (random.i32(-128..0), random.i32(0..128));
    let (min, max) = pick(random, &[(-128, 127), (-128, 127), (zero_point.min(20), 127), any]);
    format!("zero_point={zero_point} min={min} max={max}")
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Six samples: two of noise, one close to `zero_point`, the least value, the greatest, and a mix
/// of those two.
///
/// Floats are eighths, so that their sums of products are exact in any order, and need no tolerance.
/// Their first sample also has a NaN and an infinity, which must reach only the sums that they are in.
pub fn samples(random: &mut Rng, element: Element, shape: &[usize], zero_point: i32) -> Samples {
    let bound = if element == Element::I16 { 1 << 15 } else { 128 };
    let mut value = |kind| match kind {
        0 | 1 => random.i32(-bound..bound),
        2 => (zero_point + random.i32(-3..=3)).clamp(-bound, bound - 1),
        3 => -bound,
        4 => bound - 1,
        _ => pick(random, &[-bound, bound - 1]),
    };
    let encode = |value: i32| match element {
        Element::F32 => (value as f32 / 8.0).to_le_bytes().to_vec(),
        _ => value.to_le_bytes()[..element.size()].to_vec(),
    };
    let count = shape.iter().product();
    let rows = (0..6).map(|kind| (0..count).flat_map(|_| encode(value(kind))).collect());
    let mut rows: Vec<Vec<u8>> = rows.collect();
    if element == Element::F32 {
        for wild in [f32::NAN, f32::INFINITY] {
            rows[0].as_chunks_mut().0[random.usize(..count)] = wild.to_le_bytes();
        }
    }
    Samples { element, shape: shape.to_vec(), rows }
}
