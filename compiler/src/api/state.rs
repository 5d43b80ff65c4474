//! Tensors that last between runs, and the filters that are built on them.

use super::{Graph, Value, conventions::check};
use crate::{
    Result,
    error::{ensure, error},
    eval,
    ir::{Op, Tensor},
    limits,
};

/// State and filters.
impl Graph {
    /// A tensor that lasts between runs: `initial` after `new()` or `reset()`, and then what the last
    /// run gave to [`set_next`](Self::set_next). `initial` must be known at build time.
    pub fn state(&mut self, initial: Value) -> Result<Value> {
        let state = self.ir.state(self.known(initial, "initial")?)?;
        // The graph is whole at every step, so a state stays as it is until it is set.
        self.ir.next_states.push(state);
        Ok(self.wrap(state))
    }

    /// Makes `next` what `state` is in the next run. In this run, `state` stays as it was.
    pub fn set_next(&mut self, state: Value, next: Value) -> Result<()> {
        let (state, next) = (self.own(state)?, self.own(next)?);
        let &Op::State { index, .. } = self.ir.op(state) else {
            return Err(error!("this is no state").help("set the value that `state` gave"));
        };
        let (expected, given) = (self.ir.ty(state), self.ir.ty(next));
        ensure!(expected == given, "the state is {expected}, so it cannot become {given}");
        ensure!(self.ir.next_states[index] == state, "this state has its next value already");
        self.ir.next_states[index] = next;
        Ok(())
    }

    /// SciPy's `lfilter` along `axis`, where each run continues the signal of the last one.
    ///
    /// `b` and `a` are vectors of numbers that are known at build time.
    pub fn lfilter(&mut self, x: Value, axis: usize, b: Value, a: Value) -> Result<Value> {
        let x = self.own_floats("a filter", x, &[axis])?;
        let section = [self.coefficients(b, "b", &[])?, self.coefficients(a, "a", &[])?];
        self.build(|graph| graph.filter(x, axis, &[[&section[0], &section[1]]]))
    }

    /// SciPy's `sosfilt`: as [`lfilter`](Self::lfilter), through a biquad for each row
    /// `[b0, b1, b2, a0, a1, a2]` of `sos`.
    pub fn sosfilt(&mut self, x: Value, axis: usize, sos: Value) -> Result<Value> {
        let x = self.own_floats("a filter", x, &[axis])?;
        let (sos, mut sections) = (self.coefficients(sos, "sos", &[6])?, Vec::new());
        for row in sos.chunks(6) {
            sections.push([&row[..3], &row[3..]]);
        }
        self.build(|graph| graph.filter(x, axis, &sections).map_err(|error| error.blame("sos")))
    }

    /// The numbers in one or more rows of the shape `row`.
    fn coefficients(&self, value: Value, name: &'static str, row: &[usize]) -> Result<Vec<f64>> {
        let tensor = self.known(value, name)?;
        let (most, dims) = (limits::FILTER_TAPS, tensor.dims());
        let shape = if row.is_empty() { "a vector" } else { "rows of 6" };
        let fits = dims.get(1..).unwrap_or(dims) == row && (1..=most).contains(&tensor.count());
        check(fits, name, &format!("{shape}, with 1 to {most} numbers in all"))?;
        let numbers = tensor.floats();
        check(numbers.iter().all(|x| x.is_finite()), name, "finite")?;
        Ok(numbers)
    }

    fn known(&self, value: Value, name: &'static str) -> Result<Tensor> {
        let tensor = eval::Budget::default().constant(&self.ir, self.own_static(value)?);
        tensor.ok_or_else(|| {
            let error = error!("`{name}` is not known at build time").blame(name);
            error.help("write out its numbers, or read them from a `.npy` file")
        })
    }
}
