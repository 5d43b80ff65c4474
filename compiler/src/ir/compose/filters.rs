//! Linear filters over a block of samples, with state that carries a signal from run to run.

use crate::{Result, error::error, ir::*, limits, list::IntoList};

/// Up to this many taps, a sum of shifted products is one loop with its factors in registers.
const MOST_UNROLLED_TAPS: usize = 8;

impl Graph {
    /// `x` along `axis` through each of `sections`, which are SciPy's `[b, a]`, none of them empty.
    pub fn filter(&mut self, x: Value, axis: usize, sections: &[[&[f64]; 2]]) -> Result<Value> {
        let mut poles = 0;
        for [_, a] in sections {
            poles += a.len() - 1;
            if a[0] == 0.0 {
                return Err(error!("the first coefficient of `a` cannot be 0").blame("a"));
            }
        }
        if poles > limits::FILTER_POLES {
            let error = error!("a filter has at most {} poles, not {poles}", limits::FILTER_POLES);
            return Err(error.blame("a").help("design one of a lower order, or split it in two"));
        } else if self.ty(x).count() == 0 {
            return Ok(x);
        }
        let last = self.rank(x) - 1;
        let moved = self.move_axis(x, axis, last)?;
        let dims = self.dims(moved).to_vec();
        let mut y = self.reshape(moved, &[self.ty(x).count() / dims[last], dims[last]])?;
        for [b, a] in sections {
            let scaled = |all: &[f64]| all.iter().map(|it| it / a[0]).into_list::<Vec<_>>();
            y = self.feed_forward(y, &scaled(b))?;
            y = self.feed_back(y, &scaled(&a[1..]))?;
        }
        let y = self.reshape(y, &dims)?;
        self.move_axis(y, last, axis)
    }

    /// A state of zeros, and where its next value goes.
    fn history(&mut self, element: ElementType, dims: &[usize]) -> Result<(Value, usize)> {
        let state = self.state(Tensor::filled(element, dims, 0)?)?;
        self.next_states.push(state);
        Ok((state, self.next_states.len() - 1))
    }

    /// `y[n] = Σ b[k] · x[n − k]` along the rows of `x`.
    fn feed_forward(&mut self, x: Value, b: &[f64]) -> Result<Value> {
        let (element, rows, samples) = (self.element(x), self.dims(x)[0], self.dims(x)[1]);
        let (order, mut signal) = (b.len() - 1, x);
        if order > 0 {
            let (before, next) = self.history(element, &[rows, order])?;
            signal = self.concatenate(&[before, x], 1)?;
            self.next_states[next] = self.slice_axis(signal, 1, samples, order)?;
        }
        if b.len() <= MOST_UNROLLED_TAPS {
            return self.formula([signal], |[signal]| {
                let term = |k: usize| signal.slice(1, order - k, samples) * b[k];
                (1..=order).fold(term(0), |sum, k| sum + term(k))
            });
        }
        let taps = Tensor::new(element, &[1, 1, b.len(), 1], b.iter().rev().copied())?;
        let (taps, bias) = (self.constant(taps), self.constant(Tensor::vector(element, [0])));
        let window = [WindowAxis::UNIT, WindowAxis { size: b.len(), ..WindowAxis::UNIT }];
        let image = self.reshape(signal, &[1, rows, order + samples, 1])?;
        let y =
            self.add(Op::Conv(Conv { window, groups: 1, zero_point: 0 }), &[image, taps, bias])?;
        self.reshape(y, &[rows, samples])
    }

    /// `y[n] = x[n] − Σ a[k] · y[n − 1 − k]` along the rows of `x`.
    fn feed_back(&mut self, x: Value, a: &[f64]) -> Result<Value> {
        if a.is_empty() {
            return Ok(x);
        }
        let (element, rows, samples) = (self.element(x), self.dims(x)[0], self.dims(x)[1]);
        let (mut carried, first) = (vec![x], self.next_states.len());
        for _ in a {
            carried.push(self.history(element, &[rows, 1])?.0);
        }
        let results = self.counted_loop(samples, &carried, &[], |body, trip, carried, _| {
            let mut y = body.layer_at(carried[0], 1, trip)?;
            for (&earlier, &factor) in carried[1..].iter().zip(a) {
                y = body.formula([y, earlier], |[y, earlier]| y - earlier * factor)?;
            }
            Ok([&[body.with_layer_at(carried[0], 1, trip, y)?, y], &carried[1..a.len()]].concat())
        })?;
        self.next_states[first..].copy_from_slice(&results[1..]);
        Ok(results[0])
    }
}
