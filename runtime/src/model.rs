//! What all models have in common.

use crate::{Faults, TensorInfo};

/// Seals [`Model`], so that later releases can add to it.
pub trait Generated {
    /// Bytes at the start of the struct that a run needs from the one before.
    const KEPT_BYTES: usize;
    /// The bytes from there up to this count start each run as garbage.
    const ARENA_BYTES: usize;
}

/// Lets code be generic over models. Only the macros implement it.
///
/// Each item matches the struct's own of the same name, except that several inputs are one tuple.
///
/// ```
/// use microfuse::Model;
///
/// fn loudest<M>(model: &mut M, features: &[f32; 490]) -> f32
/// where
///     M: for<'a> Model<FloatInput<'a> = &'a [f32; 490]>,
///     M::Prediction: IntoIterator<Item = f32>,
/// {
///     model.predict(features).into_iter().fold(0.0, f32::max)
/// }
/// ```
pub trait Model: Generated + Sized {
    /// What [`run`](Self::run) takes: `&[T; N]`, or a tuple of those.
    type Input<'a>;
    /// What [`run_with`](Self::run_with) has filled: `&mut [T; N]`, or a tuple of those.
    type InputMut<'a>;
    /// What a run gives: `&[T; N]`, or a tuple of those.
    type Output<'a>
    where
        Self: 'a;
    /// As `Input`, with `f32` for every quantised element.
    type FloatInput<'a>;
    /// The outputs by value, with `f32` for every quantised element.
    type Prediction;

    /// The size of the struct, which is all the RAM that the model needs beside a little stack.
    const RAM_BYTES: usize;
    /// Bytes that one run leaves for the next. It is 0 if each result depends on its input alone.
    const STATE_BYTES: usize;
    /// Bytes of weights and tables in flash. Code comes on top.
    const WEIGHT_BYTES: usize;
    /// Multiply-accumulates in one run, after optimisation.
    const MACS: u64;
    /// The inputs, in order.
    const INPUTS: &'static [TensorInfo];
    /// The outputs, in order.
    const OUTPUTS: &'static [TensorInfo];

    /// A model that has not run yet.
    fn new() -> Self;

    /// Returns any state to its initial value.
    fn reset(&mut self);

    /// What the last run did that the model's own format calls an error.
    fn faults(&self) -> Faults;

    /// Copies `input` in, and runs the model.
    fn run<'a>(&'a mut self, input: Self::Input<'_>) -> Self::Output<'a>;

    /// Has `fill` write every element of the input in place, and runs the model. A call does not
    /// build if the model has `input = "rows"`.
    fn run_with(&mut self, fill: impl FnOnce(Self::InputMut<'_>)) -> Self::Output<'_>;

    /// Quantises `input`, runs the model, and dequantises its output.
    fn predict(&mut self, input: Self::FloatInput<'_>) -> Self::Prediction;
}
