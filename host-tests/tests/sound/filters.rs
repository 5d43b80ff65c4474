//! A signal that is filtered block by block against SciPy's result for the whole of it, and state.

use microfuse::graph;

use crate::{assert_matches, clip};

/// Tests that `$body`, run on each block of `$dims`, gives the recording, and again after `reset()`.
macro_rules! cases {
    ($($test:ident = $recording:literal: |$x:ident: $dims:tt| $body:block)*) => {$(
        #[test]
        fn $test() {
            graph! { fn Filter($x: Tensor<f32, $dims>) -> Tensor<f32, $dims> $body }
            let (mut filter, signal) = (Filter::new(), clip::<384>());
            for _ in 0..2 {
                let blocks = signal.as_chunks().0.iter().flat_map(|block| *filter.run(block));
                assert_matches(&Vec::from_iter(blocks), $recording);
                filter.reset();
            }
        }
    )*};
}

cases! {
    pre_emphasis = "emphasised": |x: [64]| { x.lfilter([1, -0.97], [1]) }
    pre_emphasis_from_a_state = "emphasised": |x: [64]| {
        let last = state([0.0]);
        last.set_next(x[63..]);
        x - 0.97 * concatenate([last, x[..63]], 0)
    }
    fir = "through_taps": |x: [64]| { x.lfilter(npy!("fixtures/sound/taps.npy"), [1]) }
    fir_longer_than_a_block = "through_taps": |x: [6]| { x.lfilter(npy!("fixtures/sound/taps.npy"), [1]) }
    fir_on_three_axes = "taps_on_columns": |x: [32, 3]| {
        x.lfilter(npy!("fixtures/sound/taps.npy"), [1], axis = 0)
    }
    biquad = "through_biquad": |x: [64]| {
        let both = npy!("fixtures/sound/biquad.npy");
        x.lfilter(both[0], both[1])
    }
    biquad_on_single_samples = "through_biquad": |x: [1]| {
        let both = npy!("fixtures/sound/biquad.npy");
        x.lfilter(both[0], both[1])
    }
    biquad_in_doubles = "through_biquad": |x: [64]| {
        let both = npy!("fixtures/sound/biquad.npy");
        (x as f64).lfilter(both[0], both[1]) as f32
    }
    many_taps_with_feedback = "through_both": |x: [12]| {
        x.lfilter(npy!("fixtures/sound/taps.npy"), npy!("fixtures/sound/biquad.npy")[1])
    }
    gain_then_pre_emphasis = "emphasised": |x: [64]| { x.lfilter([3], [6]).lfilter([2, -1.94], [1]) }
    sections = "through_sos": |x: [128]| { x.sosfilt(npy!("fixtures/sound/sos.npy")) }
    sections_on_an_odd_block = "through_sos": |x: [3]| { x.sosfilt(npy!("fixtures/sound/sos.npy")) }
    three_poles_on_three_axes = "through_columns": |x: [32, 3]| {
        x.lfilter([1, 0.5], [2, -1, 0.5, 0.25], axis = 0)
    }
}

#[test]
fn states_start_from_their_initial_values_and_change_together() {
    graph! {
        fn Memory(x: Tensor<i32, []>) -> Tensor<i32, [4]> {
            let (a, b, total, previous) = (state(1), state(2), state(100), state(-1));
            a.set_next(b);
            b.set_next(a);
            total.set_next(total + x);
            previous.set_next(x);
            [a, b, total, previous]
        }
    }
    let mut memory = Memory::new();
    assert_eq!(Memory::STATE_BYTES, 16);
    assert_eq!(memory.run(&[5]), &[1, 2, 100, -1]);
    assert_eq!(memory.run(&[7]), &[2, 1, 105, 5]);
    assert_eq!(memory.run(&[0]), &[1, 2, 112, 7]);
    memory.reset();
    assert_eq!(memory.run(&[0]), &[1, 2, 100, -1]);
}
