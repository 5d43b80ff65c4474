//! A model's input buffer, on loan to whatever fills it.

use core::{any::type_name, fmt};

/// What [`LentInput`] needs of a model. Each type is a reference, or a tuple of several.
pub trait Lend: 'static {
    /// The inputs, as flat arrays.
    type Flat<'a>;
    /// The inputs, as nested arrays.
    type Shaped<'a>;
    /// The outputs, as nested arrays.
    type Results<'a>;
    /// A [`Profile`](crate::Profile) of the model's kernels.
    type Profile;

    /// Finishes any dropped run, which may still need the buffer, and marks the inputs as unset.
    fn vacate(model: &mut Self);
    /// The inputs, as they stand.
    fn flat(model: &mut Self) -> Self::Flat<'_>;
    /// The same, nested.
    fn shaped(model: &mut Self) -> Self::Shaped<'_>;
    /// In a debug build, panics if marks are left.
    fn check(model: &mut Self);
    /// Runs on the inputs as they stand.
    fn execute(model: &mut Self);
    /// The same, one slice a poll.
    fn execute_async(model: &mut Self) -> impl Future<Output = ()>;
    /// The same, timed.
    fn execute_profiled(model: &mut Self, profile: &mut Self::Profile, clock: impl FnMut() -> u32);
    /// The outputs of the run that has just ended.
    fn results(model: &Self) -> Self::Results<'_>;
}

/// A model's input buffer, to be filled in place and then run once. The model's `lend_input` makes it.
///
/// The buffer is inside the model, so it stays where it is while this value moves or waits across an
/// `await`. It starts as garbage: set every element. A debug build panics at the run if it sees
/// that some are unset. Dropping this value runs nothing, and leaves any state as it was.
///
/// ```
/// # #[microfuse::model("../boards/models/digits/model.tflite")]
/// # struct Digits;
/// # async fn read_camera(picture: &mut [[i8; 8]; 8]) {}
/// async fn classify(digits: &mut Digits) -> &[i8; 10] {
///     let mut input = digits.lend_input();
///     read_camera(input.shaped()).await;
///     input.run_async().await
/// }
/// ```
///
/// A run overwrites its input, so every way to run consumes this value.
#[must_use = "nothing runs until one of its `run` methods is called"]
pub struct LentInput<'a, M>(&'a mut M);

/// Lends the input of `model`.
#[inline(always)]
pub fn lend<M: Lend>(model: &mut M) -> LentInput<'_, M> {
    M::vacate(model);
    LentInput(model)
}

impl<'a, M: Lend> LentInput<'a, M> {
    /// The buffer as nested arrays, without the axes of size 1. Several inputs are a tuple.
    pub fn shaped(&mut self) -> M::Shaped<'_> {
        M::shaped(self.0)
    }

    /// The buffer as a flat array, for a driver that takes a slice. Several inputs are a tuple.
    pub fn flat(&mut self) -> M::Flat<'_> {
        M::flat(self.0)
    }

    /// Runs the model, and gives its outputs as its `run_shaped` does.
    pub fn run(self) -> M::Results<'a> {
        M::check(self.0);
        M::execute(self.0);
        M::results(self.0)
    }

    /// As [`run`](Self::run), but yields to other tasks as the model's own `run_async` does.
    pub async fn run_async(self) -> M::Results<'a> {
        M::check(self.0);
        M::execute_async(self.0).await;
        M::results(self.0)
    }

    /// As [`run`](Self::run), and times each kernel as the model's own `run_profiled` does.
    pub fn run_profiled(
        self,
        profile: &mut M::Profile,
        clock: impl FnMut() -> u32,
    ) -> M::Results<'a> {
        M::check(self.0);
        M::execute_profiled(self.0, profile, clock);
        M::results(self.0)
    }

    /// Runs the model, shows `read` the outputs, and lends the buffer for the next fill.
    ///
    /// It is for a transfer that owns a `LentInput<'static, M>`, where [`run`](Self::run) would
    /// keep the model borrowed for good.
    pub fn run_and_lend(self, read: impl FnOnce(M::Results<'_>)) -> Self {
        read(LentInput(&mut *self.0).run());
        lend(self.0)
    }
}

impl<M> fmt::Debug for LentInput<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "LentInput<{}>", type_name::<M>())
    }
}

#[cfg(feature = "defmt")]
impl<M> defmt::Format for LentInput<'_, M> {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "LentInput<{=str}>", type_name::<M>());
    }
}
