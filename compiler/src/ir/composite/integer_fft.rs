//! Fourier transforms of real signals in integers, rounding as KISS FFT does, which TFLite Micro uses.
//!
//! A real signal of `2n` samples is transformed as `n` complex ones. Numbers are fractions with
//! all bits after the sign; each stage divides them by its radix, and sums wrap. The points are put
//! in digit-reversed order once. After that every stage reads neighbours and writes them `n / radix`
//! apart, so that all the stages of radix 4 are one loop.

use std::f64::consts::PI;

use microfuse_contract::kernels::signal::{RADICES, passes};

use super::{Definition, Reach, attributes, exactly, fractions::*};
use crate::{
    Result,
    error::{ensure, error},
    ir::{ElementType, Graph, Op, Tensor, Term, Value},
    list::MapEach,
};

attributes! {
    /// `(x: i16 or i32 [.., n])`: `[.., length + 2]`, the two parts of each bin of the spectrum of
    /// `x`, padded with zeros to `length`, and divided by `length`. The inverse goes from such bins
    /// to `[.., length]`, and divides by `length` too.
    struct IntegerFft {
        length: usize,
        is_inverse: bool,
    }
}

impl IntegerFft {
    /// The `i16` parts of `e^(∓2πi · power / order)`, which turns the way that this transform does.
    pub fn twiddle(&self, power: usize, order: usize) -> [i16; 2] {
        let phase = 2.0 * half_turn(self.is_inverse) * power as f64 / order as f64;
        phasor(phase, ElementType::I16).map(|part| part as i16)
    }

    /// The `i16` parts of the factor that relates bin `k` to bin `length / 2 − k`.
    pub fn pair_factor(&self, k: usize) -> [i16; 2] {
        let phase = pair_phase(self.is_inverse, k, self.length / 2);
        phasor(phase, ElementType::I16).map(|part| part as i16)
    }
}

impl Definition for IntegerFft {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let ([x], &Self { length, is_inverse }) = (exactly(operands)?, self);
        let (element, mut dims) = (graph.element(x), graph.dims(x).to_vec());
        let is_fraction = matches!(element, ElementType::I16 | ElementType::I32);
        let (true, Some(size @ 1..)) = (is_fraction, dims.pop()) else {
            return Err(error!("an integer FFT takes rows of i16 or i32, not {}", graph.ty(x)));
        };
        let rows = dims.iter().product();
        let fft = Fft::new(element, rows, length, is_inverse)?;
        let x = graph.reshape(x, &[rows, size])?;
        let y = if is_inverse {
            let parts = length + 2;
            ensure!(size == parts, "{length} samples come from {parts} numbers, not {size}");
            fft.signal(graph, x)?
        } else {
            ensure!(size <= length, "{size} samples do not fit in an FFT of {length}");
            let samples = graph.resize_axis(x, 1, length)?;
            fft.spectrum(graph, samples)?
        };
        dims.push(if is_inverse { length } else { length + 2 });
        Ok(vec![graph.reshape(y, &dims)?])
    }
}

struct Fft {
    element: ElementType,
    rows: usize,
    /// Complex points: half the real length.
    points: usize,
    inverse: bool,
    /// Stages of radix 4, which come last.
    fours: usize,
    /// The radices of the stages before them.
    others: Vec<usize>,
}

impl Fft {
    fn new(element: ElementType, rows: usize, length: usize, inverse: bool) -> Result<Self> {
        let points = length / 2;
        let Some(counts @ [.., fours]) = passes(points).filter(|_| length == 2 * points) else {
            let error = error!("an integer FFT cannot have the length {length}");
            let help = "use an even length from 4 to 65,536, with no prime factor above 5";
            return Err(error.help(help));
        };
        let mut others = Vec::new();
        for kind in 0..3 {
            others.resize(others.len() + usize::from(counts[kind]), RADICES[kind]);
        }
        Ok(Self { element, rows, points, inverse, fours: fours.into(), others })
    }

    /// From `[rows, length]` samples to `[rows, points + 1, 2]` bins.
    fn spectrum(&self, graph: &mut Graph, samples: Value) -> Result<Value> {
        let (n, element) = (self.points, self.element);
        let packed = self.transform(graph, samples)?;
        graph.formula([packed], |[x]| {
            // Sums of 16 bits are halved before they can wrap.
            let [even, odd] = self.untangle(x).map(|x| x.to(ElementType::I32));
            let halves = [even + odd, conjugate(even - odd)].map_each(|x| (x >> 1).to(element));
            let [re, im] = [0, 1].map_each(|part| divided(x.slice(1, 0, 1), 2).slice(2, part, 1));
            let [first, last] = [re + im, re - im].map_each(|re| signed(re, &[2], &[1, 0]));
            first.append(&[halves[0].slice(1, 0, (n - 1) / 2), reversed(halves[1]), last], 1)
        })
    }

    /// From `[rows, 2 · (points + 1)]` bins to `[rows, points, 2]` samples.
    fn signal(&self, graph: &mut Graph, bins: Value) -> Result<Value> {
        let n = self.points;
        let packed = graph.formula([bins], |[x]| {
            let x = x.reshape(&[self.rows, n + 1, 2]);
            let [even, odd] = self.untangle(x);
            let [first, last] = [0, n].map_each(|bin| x.slice(1, bin, 1).slice(2, 0, 1));
            let rest = [(even + odd).slice(1, 0, (n - 1) / 2), reversed(conjugate(even - odd))];
            divided(first + conjugate(last), 2).append(&rest, 1)
        })?;
        self.transform(graph, packed)
    }

    /// For `k` in `1..=points / 2`, the two terms that relate bins `k` and `points − k` of the real
    /// signal's spectrum to those of the packed signal's.
    fn untangle<'a>(&self, x: Term<'a>) -> [Term<'a>; 2] {
        let (n, half) = (self.points, self.points / 2);
        let (low, high) = (x.slice(1, 1, half), conjugate(reversed(x.slice(1, n - half, half))));
        let [low, high] = [low, high].map_each(|x| divided(x, 2));
        let phases = (1..=half).map(|k| pair_phase(self.inverse, k, n));
        [low + high, product(low - high, phasors(x, phases))]
    }

    /// The complex transform, to `[rows, points, 2]` from the same elements in any shape.
    fn transform(&self, graph: &mut Graph, x: Value) -> Result<Value> {
        let mut x = self.reverse_digits(graph, x)?;
        let mut remaining = self.points;
        for &radix in &self.others {
            remaining /= radix;
            x = graph
                .formula([x], |[x]| self.stage(x, radix, |group| group / remaining * remaining))?;
        }
        if self.fours == 0 {
            return Ok(x);
        }
        let last = graph.counted_loop(self.fours, &[x], &[], |body, trip, x, _| {
            let next = body.formula([x[0], trip], |[x, trip]| {
                let bits = (-trip + self.fours - 1) * 2;
                self.stage(x, 4, |group| group >> bits << bits)
            })?;
            Ok(vec![next])
        })?;
        Ok(last[0])
    }

    fn reverse_digits(&self, graph: &mut Graph, x: Value) -> Result<Value> {
        let mut digits = vec![self.rows];
        digits.extend(&self.others);
        digits.extend([4].repeat(self.fours));
        let mut order = vec![0];
        order.extend((1..digits.len()).rev().chain([digits.len()]));
        digits.push(2);
        let x = graph.reshape(x, &digits)?;
        let x = graph.transpose(x, &order)?;
        graph.reshape(x, &[self.rows, self.points, 2])
    }

    /// Merges each `radix` partial transforms into one. `angle` rounds the number of a group of
    /// neighbours down to a multiple of the count of transforms that remain after this stage.
    fn stage<'a>(
        &self,
        x: Term<'a>,
        radix: usize,
        angle: impl Fn(Term<'a>) -> Term<'a>,
    ) -> Term<'a> {
        let groups = self.points / radix;
        let [group, member] = [0, 1].map_each(|axis| {
            x.then(|graph, _| graph.iota(ElementType::I32, &[groups, radix], axis))
        });
        let powers = (angle(group) * member).to(ElementType::U16);
        let tables = phasors(x, (0..self.points - groups).map(|n| self.phase(n)));
        let x = divided(x, radix).reshape(&[self.rows, 1, groups, radix, 2]);
        let twiddled = product(x, tables.map(|table| table.gather(powers, 0)));
        // The first of a group is left alone: a fraction cannot hold its factor, which is 1.
        let is_twiddled = x.constant(Tensor::vector(ElementType::Bool, 0..radix));
        let x = is_twiddled.reshape(&[radix, 1]).select(twiddled, x);
        self.butterfly(x, radix).reshape(&[self.rows, self.points, 2])
    }

    /// The transform of each group of `[rows, 1, groups, radix, 2]`, with its outputs along axis 1.
    fn butterfly<'a>(&self, x: Term<'a>, radix: usize) -> Term<'a> {
        let member = |number| x.slice(3, number, 1);
        let root = |power: usize| phasor(self.phase(self.points / radix * power), self.element);
        match radix {
            2 => sum_and_difference(x, 1),
            3 => {
                let [a, b, c] = [0, 1, 2].map_each(member);
                let (middle, side) = (a - ((b + c) >> 1), times_i(scaled(b - c, root(1)[1])));
                (a + b + c).append(&[middle + side, middle - side], 1)
            }
            4 => {
                let halves =
                    sum_and_difference(x, 2).reshape(&[self.rows, 1, 2, self.points / 4, 2, 2]);
                let [even, odd] = [0, 1].map_each(|number| halves.slice(4, number, 1));
                // The difference of the odd members takes a quarter turn.
                let turns = x.constant(Tensor::vector(ElementType::Bool, [0, 1]));
                let odd = turns.reshape(&[2, 1, 1, 1]).select(swapped(odd), odd);
                let turn = if self.inverse { -1 } else { 1 };
                even + signed(odd, &[2, 2, 1, 1, 2], &[1, 1, turn, -turn, -1, -1, -turn, turn])
            }
            _ => five_points([0, 1, 2, 3, 4].map(member), [root(1), root(2)]),
        }
    }

    /// The angle of the `n`th root of unity.
    fn phase(&self, n: usize) -> f64 {
        2.0 * half_turn(self.inverse) * n as f64 / self.points as f64
    }
}

/// In the direction of the transform.
fn half_turn(is_inverse: bool) -> f64 {
    if is_inverse { PI } else { -PI }
}

fn pair_phase(is_inverse: bool, k: usize, points: usize) -> f64 {
    half_turn(is_inverse) * (k as f64 / points as f64 + 0.5)
}

/// The first `count` members of each group plus the next `count`, then minus them, along axis 1.
fn sum_and_difference(x: Term, count: usize) -> Term {
    x.slice(3, 0, count) + signed(x.slice(3, count, count), &[2, 1, 1, 1], &[1, -1])
}

fn five_points<'a>(
    [a, b, c, d, e]: [Term<'a>; 5],
    [[cos1, sin1], [cos2, sin2]]: [[f64; 2]; 2],
) -> Term<'a> {
    let (outer, inner) = (b + e, c + d);
    let near = a + scaled(outer, cos1) + scaled(inner, cos2);
    let far = a + scaled(outer, cos2) + scaled(inner, cos1);
    let near_side = times_i(scaled(b - e, sin1) + scaled(c - d, sin2));
    let far_side = times_i(scaled(b - e, sin2) - scaled(c - d, sin1));
    let rest = [near + near_side, far + far_side, far - far_side, near - near_side];
    (a + outer + inner).append(&rest, 1)
}

fn reversed(x: Term) -> Term {
    x.then(|graph, x| graph.add(Op::Reverse(vec![1]), &[x]))
}
