//! `input = "rows"` through the macros. `random_graphs` checks its results on many more networks.

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use microfuse::Model;
use microfuse_compiler::{Input, Options, compile};

#[microfuse::model("../boards/models/digits/model.tflite")]
struct Digits;

#[microfuse::model("../boards/models/digits/model.tflite", input = "rows", self_test)]
struct DigitsByRows;

/// Pairs of a graph on a whole frame from a 320 × 240 camera, and the same by rows.
macro_rules! cameras {
    ($($test:ident: |$frame:ident| $picture:block)*) => {$(
        #[test]
        fn $test() {
            microfuse::graph! {
                fn Whole($frame: Tensor<u8, [240, 320, 2]>) -> Tensor<i32, [96, 3]> {
                    let picture = $picture;
                    picture.cast::<i32>().sum_axis(0)
                }
            }
            microfuse::graph! {
                #[options(input = "rows", ram = "16KiB")]
                fn ByRows($frame: Tensor<u8, [240, 320, 2]>) -> Tensor<i32, [96, 3]> {
                    let picture = $picture;
                    picture.cast::<i32>().sum_axis(0)
                }
            }
            let (frame, mut next, mut model) = (noise(1), 0, ByRows::new());
            let sums = model.run_rows(|first_row, rows| {
                assert_eq!((first_row, rows.len() % ByRows::ROW_LEN), (next, 0));
                assert!((1..=ByRows::BAND_ROWS).contains(&(rows.len() / 640)));
                rows.copy_from_slice(&frame[640 * next..][..rows.len()]);
                next += rows.len() / 640;
            });
            assert_eq!(sums, Whole::new().run(&frame));
            assert_eq!([next, ByRows::ROWS], [240; 2]);
        }
    )*};
}

cameras! {
    a_bilinear_resize_streams: |frame| {
        frame[(.., 40..280)].rgb565_to_rgb(byte_order = "big").resize([96, 96], method = "bilinear")
    }
    rows_that_are_cropped_away_are_handed_over_too: |frame| {
        frame[20..212].rgb565_to_rgb(byte_order = "little").resize([96, 96], method = "area")
    }
    a_resize_by_no_simple_ratio_streams: |frame| {
        frame[1..].yuv422_to_rgb(order = "yuyv", range = "full").resize([96, 96], method = "nearest")
    }
}

microfuse::graph! {
    #[options(input = "rows", optimize = "ram", self_test)]
    fn Totals(frame: Tensor<u8, [40, 16]>) -> Tensor<i32, [16]> {
        let before = state([1; 16]);
        let totals = before + frame.cast::<i32>().sum_axis(0);
        before.set_next(totals);
        totals
    }
}

microfuse::graph! {
    #[options(input = "rows")]
    fn UpsideDown(frame: Tensor<i16, [3, 2]>) -> Tensor<i16, [3, 2]> {
        frame.reverse(0)
    }
}

fn noise<const N: usize>(seed: u64) -> [u8; N] {
    let mut bytes = [0; N];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// What `future` gives within so many polls. It is dropped either way.
fn within<T>(polls: usize, future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut context) = (pin!(future), Context::from_waker(Waker::noop()));
    (0..polls).find_map(|_| match future.as_mut().poll(&mut context) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    })
}

#[test]
fn every_way_to_run_gives_the_result_of_the_whole_frame() {
    let (mut whole, mut model) = (Digits::new(), DigitsByRows::new());
    let frame = noise::<64>(2).map(u8::cast_signed);
    let wanted = *whole.run(&frame);
    assert_eq!(Model::run(&mut model, &frame), &wanted);
    assert_eq!(within(999, model.run_async(&frame)), Some(&wanted));
    let reals = frame.map(|byte| f32::from(byte & 15));
    assert_eq!(model.predict(&reals), whole.predict(&reals));
    assert_eq!(model.self_test(), Ok(()));

    let (mut profile, mut now) = (DigitsByRows::profile(), 0..);
    assert_eq!(model.run_profiled(&frame, &mut profile, || now.next().unwrap()), &wanted);
    assert!(matches!(profile.iter().next(), Some(("input rows", 1..))));
}

#[test]
fn a_layer_that_needs_the_whole_frame_gets_it() {
    assert_eq!(UpsideDown::new().run(&[1, 2, 3, 4, 5, 6]), &[5, 6, 3, 4, 1, 2]);
}

#[test]
fn state_lasts_until_a_run_is_dropped() {
    let mut model = Totals::new();
    const { assert!(Totals::RAM_BYTES < 40 * 16) };
    assert_eq!(model.self_test(), Ok(()));
    assert_eq!(model.run(&[1; 640]), &[41; 16]);
    let ones = async |_, rows: &mut [u8]| rows.fill(1);
    assert_eq!(within(999, model.run_rows_async(ones)), Some(&[81; 16]));
    assert_eq!(model.run(&[2; 640]), &[161; 16]);

    let stalls = async |first_row, rows: &mut [u8]| match first_row {
        0 => rows.fill(9),
        _ => std::future::pending().await,
    };
    assert_eq!(within(999, model.run_rows_async(stalls)), None);
    assert_eq!(model.run(&[1; 640]), &[41; 16]);
}

#[test]
fn what_cannot_arrive_in_rows_is_refused() {
    for (inputs, hop, cause) in [
        ("%x = parameter i8[4,2]", Some(1), "does not go together with `hop`"),
        ("%x = parameter i8[4,2] %y = parameter i8[2]", None, "the model has 2"),
        ("%x = constant i8[4] [1]", None, "the model has 0"),
        ("%x = parameter bool[4,2]", None, "holds flags"),
        ("%x = parameter i8[1,1]", None, "has no rows"),
        ("%x = parameter i8[4,0]", None, "has no rows"),
    ] {
        let mut options = Options::default();
        (options.input, options.hop) = (Input::Rows, hop);
        let graph = format!("graph {{ {inputs} return %x }}").parse().unwrap();
        let error = compile(&graph, &options).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
