//! Finds the integers that a loop counts with, and from them how often it runs.

mod affine;
mod trips;

pub(crate) use affine::Affine;
pub(crate) use trips::Trips;

use crate::{
    eval::Interval,
    ir::{Loop, Op, Value},
    list::IntoList,
};

/// An integer that is `start + step · trip`.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub start: Interval,
    pub step: i128,
}

impl Counter {
    /// The number of the trip itself.
    const TRIP: Self = Self { start: Interval::new(0, 0), step: 1 };

    /// Its values after `trips`, were it never to wrap.
    pub fn after(self, trips: i128) -> Interval {
        let gone = self.step.saturating_mul(trips);
        Interval::new(self.start.low.saturating_add(gone), self.start.high.saturating_add(gone))
    }
}

/// A loop, and what is known of its operands.
pub(crate) struct Induction<'a> {
    pub spec: &'a Loop,
    /// One for each operand.
    pub operands: Vec<Interval>,
}

impl Induction<'_> {
    /// Carried value `at`, if it is one integer to which each trip adds a constant.
    pub fn counter(&self, at: usize) -> Option<Counter> {
        let body = &self.spec.body;
        let (&next, parameter) = (body.results.get(at)?, body.parameters()[at + 1]);
        let ty = body.ty(parameter);
        if !ty.element.is_integer() || ty.count() != 1 {
            return None;
        }
        let Affine { base, offset: step } = Affine::of(body, next, 0);
        (base == Some((parameter, 0))).then_some(Counter { start: self.operands[at], step })
    }

    /// The bounds of each parameter of the loop's graphs, over the trips up to number `last`.
    pub fn parameters(&self, last: usize) -> Vec<Interval> {
        let last = last.min(i32::MAX as usize) as i128;
        let body = &self.spec.body;
        let bounds = |(at, &parameter): (usize, &Value)| match self.counter(at) {
            _ if at >= self.spec.carried => self.operands[at],
            Some(counter) if self.spec.has_limit() => {
                counter.start.hull(counter.after(last)).wrapped(body.element(parameter))
            }
            _ => Interval::of(body.element(parameter)),
        };
        let operands = body.parameters()[1..].iter().enumerate().map(bounds);
        [Interval::new(0, last)].into_iter().chain(operands).into_list()
    }

    /// The counter that a parameter of the loop's graphs is.
    fn counter_of(&self, op: &Op) -> Option<Counter> {
        match *op {
            Op::Parameter { index: 0, .. } => Some(Counter::TRIP),
            Op::Parameter { index, .. } => self.counter(index - 1),
            _ => None,
        }
    }
}
