//! Shaped tensors, samples in a sensor's order, and the lent input buffer.

use std::{
    pin::pin,
    task::{Context, Waker},
};

use microfuse::{LentInput, SlidingWindow, Window};

use super::{Digits, KEEP, Mixed, RESULTS, Recurrent, X, block_on, last_digit};

microfuse::graph! {
    /// How far each of two channels has risen, with time first.
    fn TimeMajor(x: Tensor<i32, [1, 4, 2]>) -> Tensor<i32, [2]> {
        x[0][3] - x[0][0]
    }
}

microfuse::graph! {
    /// The same, with channels first.
    fn ChannelMajor(x: Tensor<i32, [1, 2, 4]>) -> Tensor<i32, [2]> {
        x[0].transpose([1, 0])[3] - x[0].transpose([1, 0])[0]
    }
}

/// Gives its window, times its second input. A hop is as long as a step is wide.
#[microfuse::model("tests/api/scaled.mlir", hop = 2, time_axis = 2)]
struct Rows;

/// The same model, with time as its first long axis.
#[microfuse::model("tests/api/scaled.mlir", hop = 1)]
struct Columns;

fn square<T: Copy>(flat: [T; 4]) -> [[T; 2]; 2] {
    [[flat[0], flat[1]], [flat[2], flat[3]]]
}

/// As a driver does, it holds the buffer across an await.
async fn transfer(from: &[i8], to: &mut [i8]) {
    let mut waits = 2;
    std::future::poll_fn(|_| {
        waits -= 1;
        if waits > 0 { std::task::Poll::Pending } else { std::task::Poll::Ready(()) }
    })
    .await;
    to.copy_from_slice(from);
}

#[test]
fn shaped_tensors_are_the_flat_ones_without_axes_of_size_1() {
    let ((input, expected), mut model) = (last_digit(), Digits::new());
    let picture: [[i8; 8]; 8] = input.as_chunks().0.try_into().unwrap();
    assert_eq!(model.run_shaped(&picture), &expected);
    let ink = picture.map(|row| row.map(|pixel| f32::from(pixel) / 16.0 + 8.0));
    let chances = model.predict(ink.as_flattened().try_into().unwrap());
    assert_eq!(model.predict_shaped(&ink).map(f32::to_bits), chances.map(f32::to_bits));

    let (mut model, (kept, is_hot)) = (Mixed::new(), (square(RESULTS.0), square(RESULTS.1)));
    assert_eq!(model.run_shaped(&square(X), &square(KEEP), &[5]), (&kept, &is_hot, &RESULTS.2));
    assert_eq!(model.predict_shaped(&square(X), &square(KEEP), &[5]), (kept, is_hot, RESULTS.2));
}

#[test]
fn a_sliding_window_feeds_either_layout() {
    let (mut time_major, mut channel_major) = (TimeMajor::new(), ChannelMajor::new());
    let (mut recent, mut rises) = (SlidingWindow::<[i32; 2], 4, 3>::new(), Vec::new());
    for time in 0..7 {
        if let Some(window) = recent.push([time * time, -time]) {
            let (mut first, mut second) = (time_major.lend_input(), channel_major.lend_input());
            window.copy_to(first.shaped());
            window.transpose_to(second.shaped());
            rises.extend([*first.run(), *second.run()]);
        }
    }
    assert_eq!(rises, [[9, -3], [9, -3], [27, -3], [27, -3]]);
}

#[test]
fn the_steps_of_a_hop_come_in_a_sensors_order_wherever_time_is() {
    let mut model = Rows::new();
    assert_eq!(model.run_steps(&[[1, -1], [2, -2]], &[1]), &[[0, 1, 2], [0, -1, -2]]);
    let mut input = model.lend_input();
    let (steps, gain) = input.shaped();
    Window::new(&[[3, -3], [4, -4]]).transpose_to(steps);
    *gain = [10];
    assert_eq!(input.run(), &[[20, 30, 40], [-20, -30, -40]]);

    let mut model = Columns::new();
    model.run_steps(&[[1, 2, 3]], &[1]);
    model.lend_input().flat().0.fill(99); // A transfer that is given up moves no window.
    assert_eq!(model.run_steps(&[[4, 5, 6]], &[2]), &[[2, 4, 6], [8, 10, 12]]);
}

#[test]
fn a_lent_input_is_inside_the_model_and_runs_in_every_way() {
    fn sendable<F: Send>(future: F) -> F {
        future
    }
    let ((picture, expected), mut model) = (last_digit(), Digits::new());
    let start = (&raw const model).addr();
    let mut input = model.lend_input();
    assert!((start..start + Digits::RAM_BYTES).contains(&input.flat().as_ptr().addr()));
    *input.flat() = picture;
    assert_eq!(input.run(), &expected);

    let (scores, yields) = block_on(sendable(async {
        let mut input = model.lend_input_async().await;
        transfer(&picture, input.flat()).await;
        *input.run_async().await
    }));
    assert_eq!((scores, yields), (expected, 1 + block_on(model.run_async(&picture)).1));

    let (mut input, mut profile, mut now) = (model.lend_input(), Digits::profile(), 0);
    *input.flat() = picture;
    let clock = || {
        now += 1;
        now
    };
    assert_eq!(input.run_profiled(&mut profile, clock), &expected);
    assert!(profile.iter().all(|(_, cycles)| cycles > 0));
}

#[test]
fn a_static_loan_serves_run_after_run() {
    let (picture, expected) = last_digit();
    let mut input: LentInput<'static, Digits> = Box::leak(Box::<Digits>::default()).lend_input();
    let mut seen = Vec::new();
    for _ in 0..2 {
        *input.flat() = picture;
        input = input.run_and_lend(|scores| seen.push(*scores));
    }
    assert_eq!(seen, [expected; 2]);
}

#[test]
fn several_lent_inputs_keep_what_is_written_and_flags_start_out_false() {
    let mut model = Mixed::new();
    model.lend_input().flat().1.fill(true);
    let mut input = model.lend_input();
    input.shaped().1[0] = [true; 2];
    let (x, _, n) = input.flat();
    (*x, *n) = (X, [5]);
    assert_eq!(input.run(), (&square(RESULTS.0), &square(RESULTS.1), &RESULTS.2));
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build looks")]
#[should_panic = "element 56 of"]
fn a_short_transfer_shows_at_the_run() {
    let mut model = Digits::new();
    let mut input = model.lend_input();
    input.shaped()[..7].fill([0; 8]);
    block_on(input.run_async());
}

#[test]
fn a_dropped_run_is_finished_before_the_input_is_lent() {
    let (mut whole, sequence) = (Recurrent::new(), std::array::from_fn(|n| [90, -70, 40][n % 3]));
    let [_, second] = [(); 2].map(|()| *whole.run(&sequence));
    for is_async in [false, true] {
        let mut model = Recurrent::new();
        let mut input = model.lend_input();
        *input.flat() = sequence;
        assert!(pin!(input.run_async()).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        let (mut input, yields) =
            if is_async { block_on(model.lend_input_async()) } else { (model.lend_input(), 0) };
        assert_eq!(yields > 0, is_async);
        *input.flat() = sequence;
        assert_eq!(input.run().as_flattened().as_flattened(), second);
    }
}
