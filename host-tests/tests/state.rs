//! State through generated code: where it starts, and what it costs. The fixtures check its values.

use std::{
    array,
    pin::pin,
    task::{Context, Waker},
};

/// Gives a variable that starts blank, one that CALL_ONCE sets, and the input.
#[microfuse::model("fixtures/tflite/stateful/variables_i8/model.tflite")]
struct Variables;

/// Gives a new output on every sixth run.
#[microfuse::model("fixtures/tflite/stateful/circular_buffer_strided/model.tflite")]
struct Strided;

/// The last of 100 steps.
#[microfuse::model("fixtures/tflite/stateful/lstm_last_step/model.tflite", state = "keep")]
struct LastStep;

#[microfuse::model("fixtures/tflite/stateful/lstm_i8/model.tflite", state = "keep")]
struct Keeping;

#[microfuse::model("fixtures/tflite/stateful/lstm_i8/model.tflite", state = "reset")]
struct Forgetting;

microfuse::graph! {
    #[options(state = "keep")]
    fn Both(x: Tensor<i8, [3, 3, 8]>) -> (Tensor<i8, [3, 3, 10]>, Tensor<i8, [3, 3, 10]>) {
        let kept = model!("fixtures/tflite/stateful/lstm_i8/model.tflite").run(x);
        (kept, model!("fixtures/tflite/stateful/lstm_i8/model.tflite", state = "reset").run(x))
    }
}

fn signal<const N: usize>(phase: usize) -> [i8; N] {
    array::from_fn(|n| [90, -70, 40, 5][(n + phase) % 4])
}

/// Whether `future` ends within so many polls. It is dropped either way.
fn ends_within(polls: usize, future: impl Future) -> bool {
    let (mut future, mut context) = (pin!(future), Context::from_waker(Waker::noop()));
    (0..polls).any(|_| future.as_mut().poll(&mut context).is_ready())
}

#[test]
fn an_lstm_that_is_reset_starts_each_run_afresh() {
    let (mut keeping, mut forgetting, mut both) = (Keeping::new(), Forgetting::new(), Both::new());
    for phase in 0..3 {
        let (kept, fresh) = (*keeping.run(&signal(phase)), *Keeping::new().run(&signal(phase)));
        assert_eq!(kept == fresh, phase == 0);
        assert_eq!(forgetting.run(&signal(phase)), &fresh);
        assert_eq!(both.run(&signal(phase)), (&kept, &fresh));
    }
}

#[test]
fn state_bytes_counts_the_hidden_and_cell_states() {
    let &[batch, _, units] = Keeping::OUTPUTS[0].shape else { panic!("expected a sequence") };
    let expected = batch * units * (size_of::<i8>() + size_of::<i16>());
    assert_eq!(
        [Keeping::STATE_BYTES, Both::STATE_BYTES, Forgetting::STATE_BYTES],
        [expected, expected, 0]
    );
}

#[test]
fn a_run_that_is_dropped_is_finished_by_the_next() {
    let mut whole = Keeping::new();
    let expected = [0, 1, 2].map(|phase| *whole.run(&signal(phase)));
    let is_too_few = |&polls: &usize| !ends_within(polls, Keeping::new().run_async(&signal(0)));
    let slices = (1..).take_while(is_too_few).count();
    assert!(slices > 10);
    for polls in 1..=slices {
        let dropped = || {
            let mut model = Keeping::new();
            assert!(!ends_within(polls, model.run_async(&signal(0))));
            model
        };
        assert_eq!(dropped().run(&signal(1)), &expected[1], "after {polls} polls");
        let mut model = dropped();
        assert!(ends_within(3 * slices, model.run_async(&signal(1))));
        assert_eq!(model.run(&signal(2)), &expected[2], "after {polls} polls");
        let mut model = dropped();
        model.reset();
        assert_eq!(model.run(&signal(0)), &expected[0], "after {polls} polls");
    }
}

#[test]
fn reset_returns_to_what_call_once_assigned() {
    let (mut model, input) = (Variables::new(), array::from_fn(|n| n as i8));
    let (&blank, &preset, _) = model.run(&input);
    assert!(preset != blank && preset != input);
    assert_eq!(model.run(&input), (&preset, &input, &input));
    model.reset();
    assert_eq!(model.run(&input), (&blank, &preset, &input));
}

#[test]
fn reset_restarts_the_period_of_a_circular_buffer() {
    let mut model = Strided::new();
    let first = [(); 7].map(|()| *model.run(&array::from_fn(|_| 100)));
    assert!(first[0] == first[4] && first[4] != first[5] && first[5] == first[6]);
    model.reset();
    assert_eq!([(); 7].map(|()| *model.run(&array::from_fn(|_| 100))), first);
}

#[test]
fn a_sequence_of_which_only_the_last_step_is_read_takes_no_memory() {
    let [input, output] =
        [LastStep::INPUTS, LastStep::OUTPUTS].map(|ports| ports[0].shape.iter().product::<usize>());
    assert!(LastStep::RAM_BYTES < input + 100 * output);
}
