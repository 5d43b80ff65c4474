//! Transforms and tables against NumPy and SciPy; complex arithmetic, frames and padding by hand.

use microfuse::graph;

use crate::{assert_matches, clip};

#[test]
fn transforms_take_any_axis_and_length() {
    graph! {
        fn Transforms(x: Tensor<f32, [12, 15]>) -> (
            Tensor<f32, [12, 8, 2]>, Tensor<f32, [9, 15, 2]>, Tensor<f32, [12, 12]>,
            Tensor<f32, [9, 7]>, Tensor<f32, [12, 7, 2]>, Tensor<f32, [10, 7, 2]>,
        ) {
            let z = complex(x[(.., (..14).step_by(2))], x[(.., (1..).step_by(2))]);
            (
                x.rfft(), x.rfft(length = 16, axis = 0), z.irfft(),
                z.irfft(length = 9, axis = 0), z.fft(), z.ifft(axis = 0, length = 10),
            )
        }
    }
    let mut model = Transforms::new();
    let (rfft, padded, irfft, odd, fft, cut) = model.run(&clip());
    assert_matches(rfft, "rfft");
    assert_matches(padded, "rfft_padded");
    assert_matches(irfft, "irfft");
    assert_matches(odd, "irfft_odd");
    assert_matches(fft, "fft");
    assert_matches(cut, "ifft_cut");
}

#[test]
fn tables_are_those_of_scipy_and_librosa() {
    graph! {
        fn Tables(x: Tensor<f32, [12, 15]>) -> (
            Tensor<f32, [12, 15]>, Tensor<f32, [5, 15]>, Tensor<f32, [8, 9]>, Tensor<f32, [33, 6]>, Tensor<f32, [1]>,
        ) {
            let windows = [
                window("hann", 9, periodic = true), window("hamming", 9, periodic = true),
                window("blackman", 9, periodic = true), window("rectangular", 9, periodic = true),
                window("hann", 9, periodic = false), window("hamming", 9, periodic = false),
                window("blackman", 9, periodic = false), window("rectangular", 9, periodic = false),
            ];
            let bank = mel_bank(preset = "librosa", sample_rate = 8000, fft = 64, mels = 6, low_hz = 300, high_hz = 3400);
            let ortho = x.dct(norm = "ortho", axis = 0, coefficients = 5);
            (x.dct(norm = "none"), ortho, windows, bank, window("hann", 1, periodic = true))
        }
    }
    let mut model = Tables::new();
    let (dct, ortho, windows, bank, single) = model.run(&clip());
    assert_matches(dct, "dct");
    assert_matches(ortho, "dct_ortho");
    assert_matches(windows, "windows");
    assert_matches(bank, "librosa_bank");
    assert_eq!(single, &[1.0]);
}

#[test]
fn complex_arithmetic() {
    graph! {
        fn Complex(z: Tensor<f32, [2, 2]>) -> (Tensor<f32, [5, 2]>, Tensor<f32, [3, 2, 2]>) {
            let pairs = [z.conj(), z.complex_mul([2.0, -1.0]), complex(z.im(), 7.0)];
            ([z.re(), z.im(), z.power(), z.magnitude(), z.phase()], pairs)
        }
    }
    let mut model = Complex::new();
    let (parts, pairs) = model.run(&[3.0, 4.0, 0.0, -2.0]);
    assert_eq!(parts[..8], [3.0, 0.0, 4.0, -2.0, 25.0, 4.0, 5.0, 2.0]);
    assert!(
        (parts[8] - 4f32.atan2(3.0)).abs() < 1e-6 && (parts[9] - (-2f32).atan2(0.0)).abs() < 1e-6
    );
    assert_eq!(pairs, &[3.0, -4.0, 0.0, 2.0, 10.0, 5.0, -2.0, -4.0, 4.0, 7.0, -2.0, 7.0]);
}

#[test]
fn frames_and_padding() {
    graph! {
        fn Moves(x: Tensor<i16, [4]>) -> (Tensor<i16, [5, 7]>, Tensor<i16, [2, 3]>, Tensor<i16, [2, 2, 2]>) {
            let padded = [
                x.pad([[2, 1]], "zeros"), x.pad([[2, 1]], "reflect"), x.pad([[2, 1]], "symmetric"),
                x.pad([[2, 1]], "edge"), x.pad([[2, 1]], "wrap"),
            ];
            (padded, x.frames(3, 1), [x, -x].transpose().frames(2, 2, axis = 0))
        }
    }
    let padded = [
        [0, 0, 1, 2, 3, 4, 0],
        [3, 2, 1, 2, 3, 4, 3],
        [2, 1, 1, 2, 3, 4, 4],
        [1, 1, 1, 2, 3, 4, 4],
        [3, 4, 1, 2, 3, 4, 1],
    ];
    let mut model = Moves::new();
    let (got, frames, pairs) = model.run(&[1, 2, 3, 4]);
    assert_eq!(got, padded.as_flattened());
    assert_eq!((frames, pairs), (&[1, 2, 3, 2, 3, 4], &[1, -1, 2, -2, 3, -3, 4, -4]));
}
