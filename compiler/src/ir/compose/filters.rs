//! Linear filters over a block of samples, with state that carries a signal from run to run.

use crate::{
    Result,
    error::error,
    ir::*,
    limits,
    list::{IntoList, MapEach},
};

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
            let mut taps: Vec<_> = b.iter().rev().map(|it| it / a[0]).into_list();
            let feedback: Vec<_> = a[1..].iter().rev().map(|it| -it / a[0]).into_list();
            if taps.len() > Filter::SHORT_TAPS && !feedback.is_empty() {
                (y, taps) = (self.section(y, &taps, &[])?, vec![1.0]);
            }
            y = self.section(y, &taps, &feedback)?;
        }
        let y = self.reshape(y, &dims)?;
        self.move_axis(y, last, axis)
    }

    /// The rows of `x` through one [`Filter`], with a state for its history.
    fn section(&mut self, x: Value, taps: &[f64], feedback: &[f64]) -> Result<Value> {
        let (element, rows, samples) = (self.element(x), self.dims(x)[0], self.dims(x)[1]);
        let (delays, poles) = (taps.len() - 1, feedback.len());
        let history = self.state(Tensor::filled(element, &[rows, poles + delays], 0)?)?;
        let number = self.next_states.len();
        // The graph stays whole if a later step fails.
        self.next_states.push(history);
        let [taps, feedback] =
            [taps, feedback].map_each(|all| Tensor::vector(element, all.to_vec()));
        let signal = self.concatenate(&[history, x], 1)?;
        let latest_samples = self.slice_axis(signal, 1, poles + samples, delays)?;
        let y = self.add(Filter { taps, feedback }.into(), &[signal])?;
        let latest_outputs = self.slice_axis(y, 1, samples, poles)?;
        self.next_states[number] = self.concatenate(&[latest_outputs, latest_samples], 1)?;
        self.slice_axis(y, 1, poles, samples)
    }
}
