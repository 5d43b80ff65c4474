//! Real Fourier transforms of `i16`. Each pass divides by its radix, and works in the output.

use core::{marker::PhantomData, ops::Range};

use microfuse_contract::kernels::signal as contract;

use super::{Pair, WidePair};
use crate::kernels::{Checked, Kernel, fulfil, regions::keep_rolled};

/// A real and an imaginary part, or two samples.
pub type Point = [i16; 2];

/// The arithmetic of a back end, and the passes that it may have routines for.
pub trait Passes {
    /// What the other passes compute with.
    type Pair: Pair;

    /// Merges each four transforms, of as many points as there are `twiddles`, into one.
    #[inline(always)]
    fn fours<const INVERSE: bool>(z: &mut [Point], twiddles: &[[Point; 3]]) {
        pass::<Self::Pair, 4, 3, INVERSE>(z, twiddles);
    }

    /// Turns bins 1 to `n − 1` of the packed points into those of the real signal.
    #[inline(always)]
    fn unpack(z: &mut [Point], factors: &[Point]) {
        unpack::<Self::Pair>(z, factors);
    }
}

impl Passes for WidePair {
    type Pair = Self;
}

/// A transform whose first pass has the radix `FIRST`. Bit `r` of `LATER` is set if another has the
/// radix `r`, so that only those are linked. See [`microfuse_contract::kernels::signal`].
pub struct Fft<P, const FIRST: usize, const LATER: u8, const INVERSE: bool> {
    points: usize,
    /// In a row of the input.
    pairs: usize,
    later_passes: [u8; 4],
    order: &'static [u32],
    twiddles: &'static [Point],
    pair_factors: &'static [Point],
    passes: PhantomData<P>,
}

impl<P: Passes, const FIRST: usize, const LATER: u8, const INVERSE: bool>
    Fft<P, FIRST, LATER, INVERSE>
{
    /// A row of the input has so many `numbers`.
    pub const fn new(
        points: usize,
        numbers: usize,
        order: &'static [u32],
        twiddles: &'static [i16],
    ) -> Checked<Self> {
        let scratch = fulfil(contract::transform(points, numbers), twiddles);
        let (first, later_passes) = contract::first_and_later(points).unwrap();
        assert!(first == FIRST && order.len() == points / if INVERSE { 2 } else { FIRST });
        let (twiddles, pair_factors) = twiddles.as_chunks().0.split_at(points - FIRST);
        let (pairs, passes) = (numbers / 2, PhantomData);
        let kernel = Self { points, pairs, later_passes, order, twiddles, pair_factors, passes };
        Checked::new(kernel, scratch)
    }

    #[inline(always)]
    fn forward(&self, x: &[Point], y: &mut [Point]) -> Option<()> {
        let (last, z) = y.split_last_mut()?;
        gathering_pass::<P::Pair, FIRST>(x, self.order, z.as_chunks_mut().0);
        self.finish(z)?;
        let (first, others) = z.split_first_mut()?;
        let [re, im] = P::Pair::load(first).divided(2).store();
        (*first, *last) = ([re.wrapping_add(im), 0], [re.wrapping_sub(im), 0]);
        P::unpack(others, self.pair_factors);
        Some(())
    }

    #[inline(always)]
    fn inverse(&self, x: &[Point], y: &mut [Point]) -> Option<()> {
        let [[first, _], bins @ .., [last, _]] = x else { return None };
        let ends = [first.wrapping_add(*last), first.wrapping_sub(*last)];
        *y.first_mut()? = P::Pair::load(&ends).divided(2).store();
        // Reversing digits commutes with counting down, so point `n − k` mirrors point `k − 1`.
        let mut mirror = y.len() - 1;
        let pairs = bins.iter().zip(bins.iter().rev());
        for ((low, high), (factor, &place)) in pairs.zip(self.pair_factors.iter().zip(self.order)) {
            keep_rolled();
            let [even, odd] = untangle::<P::Pair>(low, high, factor);
            let [low, high] = even.cross(odd);
            *y.get_mut(place as usize)? = low.store();
            *y.get_mut(mirror)? = high.conjugate().store();
            mirror = y.len() - 1 - place as usize;
        }
        for group in y.as_chunks_mut::<FIRST>().0 {
            keep_rolled();
            let legs = each(|leg| P::Pair::load(&group[leg]).divided(FIRST));
            store_all(butterfly::<P::Pair, FIRST, true>(legs), group);
        }
        self.finish(y)
    }

    /// The passes after the first.
    #[inline(always)]
    fn finish(&self, z: &mut [Point]) -> Option<()> {
        let (mut span, mut twiddles) = (FIRST, self.twiddles);
        macro_rules! passes {
            ($($kind:literal: $radix:literal => $pass:expr),*) => {$(
                if const { LATER >> $radix & 1 != 0 } {
                    for _ in 0..self.later_passes[$kind] {
                        keep_rolled();
                        let own;
                        (own, twiddles) = twiddles.split_at_checked(span * ($radix - 1))?;
                        $pass(z, own.as_chunks().0);
                        span *= $radix;
                    }
                }
            )*};
        }
        passes!(
            0: 5 => pass::<P::Pair, 5, 4, INVERSE>,
            1: 3 => pass::<P::Pair, 3, 2, INVERSE>,
            2: 2 => pass::<P::Pair, 2, 1, INVERSE>,
            3: 4 => P::fours::<INVERSE>
        );
        Some(())
    }
}

impl<P: Passes, const FIRST: usize, const LATER: u8, const INVERSE: bool> Kernel
    for Fft<P, FIRST, LATER, INVERSE>
{
    type Reads<'a> = &'a [i16];
    type Write<'a> = &'a mut [i16];

    #[inline]
    fn run(&self, x: &[i16], y: &mut [i16], _: &mut [u32], _: Range<usize>) {
        let (mut x, mut y) = (x.as_chunks().0, y.as_chunks_mut().0);
        while let Some((input, later_x)) = x.split_at_checked(self.pairs)
            && let Some((output, later_y)) =
                y.split_at_mut_checked(self.points + usize::from(!INVERSE))
        {
            keep_rolled();
            if INVERSE {
                self.inverse(input, output);
            } else {
                self.forward(input, output);
            }
            (x, y) = (later_x, later_y);
        }
    }
}

/// `array::from_fn`, which is sure to be inlined.
#[inline(always)]
fn each<P: Pair, const RADIX: usize>(mut leg: impl FnMut(usize) -> P) -> [P; RADIX] {
    let mut legs = [P::load(&[0; 2]); RADIX];
    for (number, place) in legs.iter_mut().enumerate() {
        *place = leg(number);
    }
    legs
}

#[inline(always)]
fn store_all<P: Pair, const RADIX: usize>(legs: [P; RADIX], group: &mut [Point; RADIX]) {
    for (place, leg) in group.iter_mut().zip(&legs) {
        *place = leg.store();
    }
}

/// The first pass, from `x` and zeros after it. Its twiddles are all 32767, which changes no number
/// that has been divided.
#[inline(never)]
fn gathering_pass<P: Pair, const RADIX: usize>(
    x: &[Point],
    order: &[u32],
    groups: &mut [[Point; RADIX]],
) {
    for (first, &group) in order.iter().enumerate() {
        keep_rolled();
        let Some(group) = groups.get_mut(group as usize) else { return };
        let legs = each(|leg| match x.get(first + leg * order.len()) {
            Some(point) => P::load(point).divided(RADIX),
            None => P::load(&[0; 2]),
        });
        store_all(butterfly::<P, RADIX, false>(legs), group);
    }
}

/// Merges each `RADIX` transforms, of as many points as there are `twiddles`, into one.
#[inline(never)]
fn pass<P: Pair, const RADIX: usize, const TWIDDLED: usize, const INVERSE: bool>(
    mut z: &mut [Point],
    twiddles: &[[Point; TWIDDLED]],
) {
    let span = twiddles.len();
    while (1..=z.len()).contains(&span) {
        let mut parts: [&mut [Point]; RADIX] = core::array::from_fn(|_| Default::default());
        for part in &mut parts {
            let Some(halves) = z.split_at_mut_checked(span) else { return };
            (*part, z) = halves;
        }
        for (place, factors) in twiddles.iter().enumerate() {
            keep_rolled();
            let legs = butterfly::<P, RADIX, INVERSE>(each(|leg| {
                let x = P::load(parts[leg].get(place).unwrap_or(&[0; 2])).divided(RADIX);
                if leg == 0 { x } else { x.times(&factors[leg - 1]) }
            }));
            for (part, leg) in parts.iter_mut().zip(&legs) {
                if let Some(point) = part.get_mut(place) {
                    *point = leg.store();
                }
            }
        }
    }
}

/// The transform of `RADIX` points that have been divided by it, so that no sum of two overflows.
#[inline(always)]
fn butterfly<P: Pair, const RADIX: usize, const INVERSE: bool>(mut x: [P; RADIX]) -> [P; RADIX] {
    let sum = |a: P, b: P| a.cross(b)[0];
    // The parts of a root of unity, in units of 1 / 32767.
    let cosine = |x: P, part: i16| x.times(&[part, 0]);
    let sine = |x: P, part: i16| x.times(&[if INVERSE { part } else { -part }, 0]);
    match &mut x[..] {
        [a, b] => [*a, *b] = a.cross(*b),
        [a, b, c] => {
            let ([outer, side], [mean, _]) = (b.cross(*c), b.cross_halved(*c));
            [*b, *c] = a.cross(mean)[1].cross_turned(sine(side, 28377));
            *a = sum(*a, outer);
        }
        [a, b, c, d] => {
            let ([even, middle], [odd, side]) = (a.cross(*c), b.cross(*d));
            let [left, right] = middle.cross_turned(side);
            [*a, *c] = even.cross(odd);
            [*b, *d] = if INVERSE { [left, right] } else { [right, left] };
        }
        [a, b, c, d, e] => {
            let ([outer, wide], [inner, narrow]) = (b.cross(*e), c.cross(*d));
            let near = sum(sum(*a, cosine(outer, 10126)), cosine(inner, -26509));
            let far = sum(sum(*a, cosine(outer, -26509)), cosine(inner, 10126));
            [*b, *e] = near.cross_turned(sum(sine(wide, 31163), sine(narrow, 19260)));
            [*c, *d] = far.cross_turned(sine(wide, 19260).cross(sine(narrow, 31163))[1]);
            *a = sum(sum(*a, outer), inner);
        }
        _ => {}
    }
    x
}

/// The two terms that relate bins `k` and `n − k` of a real signal to those of its packed points.
#[inline(always)]
fn untangle<P: Pair>(low: &Point, high: &Point, factor: &Point) -> [P; 2] {
    let [even, odd] = P::load(low).divided(2).cross(P::load(high).conjugate().divided(2));
    [even, P::load(&odd.times(factor).store())]
}

#[inline(never)]
fn unpack<P: Pair>(z: &mut [Point], factors: &[Point]) {
    // The middle bin is its own partner.
    let z = core::cell::Cell::from_mut(z).as_slice_of_cells();
    for ((low, high), factor) in z.iter().zip(z.iter().rev()).zip(factors) {
        keep_rolled();
        let [even, odd] = untangle::<P>(&low.get(), &high.get(), factor);
        let [first, second] = even.cross_halved(odd);
        low.set(first.store());
        high.set(second.store());
    }
}
