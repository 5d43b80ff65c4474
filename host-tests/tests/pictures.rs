//! The camera's steps, against their textbook formulas in `f64`.

use microfuse_compiler::{
    ByteOrder, Constant, ElementType, Evaluator, Graph, Resampling, Type, YuvOrder, YuvRange,
};

fn noise<const N: usize>(seed: u64) -> [u8; N] {
    let mut random = fastrand::Rng::with_seed(seed);
    std::array::from_fn(|_| random.u8(..))
}

fn floats<T: Copy + Into<f64>>(numbers: &[T]) -> Vec<f64> {
    numbers.iter().map(|&number| number.into()).collect()
}

/// A result that is rounded once, and the error of the reference itself.
const ROUNDED: f64 = 0.5 + 1e-9;

/// Three factors of 16 fractional bits add up to 3 · 255 / 2¹⁷.
const MIXED: f64 = 0.506;

#[track_caller]
fn assert_within<T: Copy + Into<f64>>(tolerance: f64, got: &[T], expected: &[f64]) {
    assert_eq!(got.len(), expected.len());
    for (at, (got, expected)) in floats(got).iter().zip(expected).enumerate() {
        assert!((got - expected).abs() <= tolerance, "element {at}: {got} is not {expected}");
    }
}

fn rgb565(word: u16) -> [u8; 3] {
    let (red, green, blue) = ((word >> 11) as u8, (word >> 5) as u8 & 63, word as u8 & 31);
    [red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2]
}

fn yuv(y: f64, u: f64, v: f64) -> [f64; 3] {
    [y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u].map(|x| x.clamp(0.0, 255.0))
}

/// The share of pixel `from`, of `old`, in pixel `to`, of `new`.
fn share(method: Resampling, [from, old, to, new]: [usize; 4]) -> f64 {
    let [from, old, to, new] = [from, old, to, new].map(|number| number as f64);
    let centre = (to + 0.5) * old / new;
    match method {
        Resampling::Nearest => f64::from(centre.floor() == from),
        Resampling::Bilinear => {
            (1.0 - ((centre - 0.5).clamp(0.0, old - 1.0) - from).abs()).max(0.0)
        }
        _ => {
            let overlap = ((to + 1.0) * old / new).min(from + 1.0) - (to * old / new).max(from);
            overlap.max(0.0) * new / old
        }
    }
}

fn resized(x: &[f64], old: [usize; 2], new: [usize; 2], method: Resampling) -> Vec<f64> {
    let channels = x.len() / (old[0] * old[1]);
    let element = |at: usize| {
        let (to, channel) = (at / channels, at % channels);
        let term = |from: usize| {
            share(method, [from / old[1], old[0], to / new[1], new[0]])
                * share(method, [from % old[1], old[1], to % new[1], new[1]])
                * x[from * channels + channel]
        };
        (0..old[0] * old[1]).map(term).sum()
    };
    (0..new[0] * new[1] * channels).map(element).collect()
}

#[test]
fn rgb565_unpacks_every_word_in_both_orders() {
    microfuse::graph! {
        fn Unpack(x: Tensor<u8, [1, 2, 2]>) -> (Tensor<u8, [1, 2, 3]>, Tensor<u8, [1, 2, 3]>) {
            (x.rgb565_to_rgb(byte_order = "big"), x.rgb565_to_rgb(byte_order = "little"))
        }
    }
    let mut unpack = Unpack::new();
    for word in 0..=u16::MAX {
        let [high, low] = word.to_be_bytes();
        let (big, little) = unpack.run(&[high, low, low, high]);
        let (right, swapped) = (rgb565(word), rgb565(word.swap_bytes()));
        assert_eq!(big, [right, swapped].as_flattened());
        assert_eq!(little, [swapped, right].as_flattened());
    }
}

#[test]
fn yuv422_follows_bt601_in_both_orders_and_ranges() {
    microfuse::graph! {
        fn Full(x: Tensor<u8, [3, 4, 2]>) -> (Tensor<u8, [3, 4, 3]>, Tensor<u8, [3, 4, 1]>) {
            (
                x.yuv422_to_rgb(order = "yuyv", range = "full"),
                x.yuv422_to_grey(order = "yuyv", range = "full"),
            )
        }
    }
    microfuse::graph! {
        fn Limited(x: Tensor<u8, [3, 4, 2]>) -> (Tensor<u8, [3, 4, 3]>, Tensor<u8, [3, 4, 1]>) {
            (
                x.yuv422_to_rgb(order = "uyvy", range = "limited"),
                x.yuv422_to_grey(order = "uyvy", range = "limited"),
            )
        }
    }
    for seed in 0..1000 {
        let bytes = noise(seed);
        let check = |(rgb, grey): (&[u8; 36], &[u8; 12]), pixel: &dyn Fn(&[f64], usize) -> _| {
            for (at, rgb) in rgb.chunks(3).enumerate() {
                let [y, u, v]: [f64; 3] = pixel(&floats(&bytes)[at / 2 * 4..], at % 2);
                assert_within(MIXED, rgb, &yuv(y, u, v));
                assert_within(MIXED, &[grey[at]], &[y.clamp(0.0, 255.0)]);
            }
        };
        check(Full::new().run(&bytes), &|pair, n| [pair[2 * n], pair[1] - 128.0, pair[3] - 128.0]);
        check(Limited::new().run(&bytes), &|pair, n| {
            let [u, v] = [pair[0], pair[2]].map(|chroma| (chroma - 128.0) / 224.0);
            [(pair[2 * n + 1] - 16.0) / 219.0, u, v].map(|share| 255.0 * share)
        });
    }
}

#[test]
fn a_frame_is_cropped_unpacked_and_resized() {
    microfuse::graph! {
        fn Camera(frame: Tensor<u8, [22, 32, 2]>) -> (
            Tensor<u8, [8, 6, 3]>, Tensor<u8, [8, 6, 3]>, Tensor<u8, [8, 6, 3]>, Tensor<u8, [20, 20, 1]>,
        ) {
            let rgb = frame[(1..21, 6..26)].rgb565_to_rgb(byte_order = "big");
            (
                rgb.resize([8, 6], method = "nearest"),
                rgb.resize([8, 6], method = "bilinear"),
                rgb.resize([8, 6], method = "area"),
                rgb.rgb_to_grey(),
            )
        }
    }
    let (frame, mut camera) = (noise(0), Camera::new());
    let word = |at: usize| frame.as_chunks().0[(1 + at / 20) * 32 + 6 + at % 20];
    let rgb: Vec<_> = (0..400).flat_map(|at| rgb565(u16::from_be_bytes(word(at)))).collect();
    let (rgb, (nearest, bilinear, area, grey)) = (floats(&rgb), camera.run(&frame));
    assert_within(0.0, nearest, &resized(&rgb, [20, 20], [8, 6], Resampling::Nearest));
    assert_within(ROUNDED, bilinear, &resized(&rgb, [20, 20], [8, 6], Resampling::Bilinear));
    assert_within(ROUNDED, area, &resized(&rgb, [20, 20], [8, 6], Resampling::Area));
    let luma = rgb.chunks(3).map(|pixel| 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2]);
    assert_within(MIXED, grey, &luma.collect::<Vec<_>>());
}

fn evaluate(picture: Constant, size: [usize; 2], method: Resampling) -> Constant {
    let mut graph = Graph::new();
    let x = graph.parameter("x", Type::new(picture.element(), picture.dims())).unwrap();
    let y = graph.resize(x, size, method).unwrap();
    graph.output("y", y).unwrap();
    Evaluator::new(&graph).run(&[picture]).unwrap().remove(0)
}

#[test]
fn any_size_shrinks_and_grows() {
    let mut random = fastrand::Rng::with_seed(0);
    for method in [Resampling::Nearest, Resampling::Bilinear, Resampling::Area].repeat(60) {
        let [old, new] = [(); 2].map(|()| [random.usize(1..13), random.usize(1..13)]);
        let dims =
            [&old[..], &[old[0], old[1], 2], &[1, old[0], old[1], 3]][random.usize(..3)].to_vec();
        let x: Vec<_> = (0..dims.iter().product()).map(|_: usize| random.i16(..)).collect();
        let expected = resized(&floats(&x), old, new, method);
        let integers = evaluate(Constant::new(&dims, &x).unwrap(), new, method);
        assert_within(ROUNDED, &integers.to_vec::<i16>().unwrap(), &expected);
        let reals = evaluate(Constant::new(&dims, &floats(&x)).unwrap(), new, method);
        assert_within(1e-9, &reals.to_vec::<f64>().unwrap(), &expected);
    }
}

#[test]
fn sums_do_not_overflow_and_ties_go_away_from_zero() {
    let white = Constant::new(&[200, 200], &vec![u16::MAX; 40_000]).unwrap();
    assert_eq!(evaluate(white, [1, 1], Resampling::Area).to_vec::<u16>().unwrap(), [u16::MAX]);
    let ties = Constant::new(&[1, 4], &[2i8, 3, -2, -3]).unwrap();
    assert_eq!(evaluate(ties, [1, 2], Resampling::Bilinear).to_vec::<i8>().unwrap(), [3, -3]);
}

#[test]
fn what_is_no_picture_is_refused() {
    let mut graph = Graph::new();
    let mut input =
        |element, dims: &[usize]| graph.parameter("", Type::new(element, dims)).unwrap();
    let (flat, odd) = (input(ElementType::U8, &[24]), input(ElementType::U8, &[4, 3, 2]));
    let wide = input(ElementType::I32, &[4, 4, 2]);
    for (result, cause) in [
        (graph.rgb565_to_rgb(flat, ByteOrder::Big), "pixels of 2 bytes"),
        (graph.yuv422_to_grey(wide, YuvOrder::Yuyv, YuvRange::Full), "pixels of 2 bytes"),
        (graph.yuv422_to_rgb(odd, YuvOrder::Yuyv, YuvRange::Full), "an odd width"),
        (graph.rgb_to_grey(odd), "pixels of 3 bytes"),
        (graph.resize(flat, [2, 2], Resampling::Nearest), "has no axis 1"),
        (graph.resize(odd, [0, 2], Resampling::Area), "each side must have"),
        (graph.resize(odd, [2, usize::MAX], Resampling::Area), "each side must have"),
        (graph.resize(wide, [2, 2], Resampling::Bilinear), "`method` must be \"nearest\""),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
