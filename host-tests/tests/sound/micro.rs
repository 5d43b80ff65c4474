//! The integer front end against TFLite Micro's own bits, which
//! `generators/tflite/micro_front_end.py` recorded.

use std::fs::File;

use microfuse::graph;

fn recorded(name: &str) -> Vec<i16> {
    let file = File::open(format!("fixtures/sound/micro_{name}.npy")).unwrap();
    npyz::NpyFile::new(file).unwrap().into_vec().unwrap()
}

/// Tests that `$body`, run on each `$hop` of the clip, gives the recording, and again after `reset()`.
macro_rules! cases {
    ($($test:ident = $recording:literal: |$x:ident: $hop:tt| -> $mels:tt $body:block)*) => {$(
        #[test]
        fn $test() {
            graph! { fn Front($x: Tensor<i16, $hop>) -> Tensor<i16, $mels> $body }
            let (mut front, clip) = (Front::new(), recorded("clip"));
            for _ in 0..2 {
                let features = clip.as_chunks().0.iter().flat_map(|hop| *front.run(hop));
                assert_eq!(Vec::from_iter(features), recorded($recording));
                front.reset();
            }
        }
    )*};
}

cases! {
    defaults = "speech": |x: [320]| -> [40] { x.micro_features(sample_rate = 16000, frame = 480) }
    an_odd_frame_and_empty_bands = "narrow": |x: [80]| -> [64] {
        x.micro_features(sample_rate = 8000, frame = 199, mels = 64, high_hz = 3800)
    }
    without_pcan = "plain": |x: [160]| -> [32] {
        x.micro_features(
            sample_rate = 16000, frame = 400, mels = 32, low_hz = 0, pcan = false,
            even_smoothing = 0.01, odd_smoothing = 0,
        )
    }
    every_argument = "tuned": |x: [300]| -> [23] {
        x.micro_features(
            frame = 600, fft = 1024, sample_rate = 22050, mels = 23, low_hz = 60.5, high_hz = 10000,
            even_smoothing = 0.1, odd_smoothing = 0.3, min_signal_remaining = 0.2, clamping = true,
            smoothing_bits = 8, strength = 0.8, offset = 30, gain_bits = 19, snr_shift = 3,
            scale_bits = 8,
        )
    }
    step_by_step = "speech": |x: [320]| -> [40] {
        let past = state([0; 160].cast::<i16>());
        past.set_next(x[160..]);
        let (scaled, bits) = concatenate([past, x], 0).micro_window().micro_auto_scale();
        let sums = scaled.micro_rfft().micro_energy().micro_filter_bank(sample_rate = 16000);
        let (levels, noise) = sums.micro_sqrt(bits).micro_subtract_noise();
        levels.micro_pcan(noise, fft = 512).micro_log(fft = 512)
    }
}

#[test]
fn whole_frames_need_no_state_of_samples() {
    graph! {
        fn Front(x: Tensor<i16, [480]>) -> Tensor<i16, [40]> { x.micro_features(sample_rate = 16000) }
    }
    let (mut front, padded) = (Front::new(), [vec![0; 160], recorded("clip")].concat());
    let features = padded.array_windows().step_by(320).flat_map(|frame| *front.run(frame));
    assert_eq!(Vec::from_iter(features), recorded("speech"));
}

#[test]
fn a_window_of_its_own_rounds_down_and_saturates() {
    graph! {
        fn Taper(x: Tensor<i16, [2, 3]>) -> Tensor<i16, [2, 3]> {
            x.micro_window(weights = [2048, 4096, 8192])
        }
    }
    let tapered = *Taper::new().run(&[5, 7, 9, -5, -32768, -20000]);
    assert_eq!(tapered, [2, 7, 18, -3, -32768, -32768]);
}

#[test]
fn settings_that_cannot_work_name_their_argument() {
    use microfuse_compiler::{ElementType, Graph, MicroFrontEnd, Type};

    type Spoil = fn(&mut MicroFrontEnd);
    let cases: [(&str, Spoil); 13] = [
        ("sample_rate", |it| it.sample_rate = None),
        ("sample_rate", |it| it.sample_rate = Some(f64::NAN)),
        ("high_hz", |it| it.high_hz = 8100.0),
        ("high_hz", |it| it.high_hz = f64::INFINITY),
        ("high_hz", |it| it.high_hz = 126.0),
        ("low_hz", |it| it.low_hz = 7500.0),
        ("mels", |it| it.mels = 0),
        ("frame", |it| it.frame = Some(100)),
        ("fft", |it| it.fft = Some(256)),
        ("fft", |it| it.fft = Some(480)),
        ("fft", |it| it.fft = Some(usize::MAX)),
        ("odd_smoothing", |it| it.odd_smoothing = 1.5),
        ("smoothing_bits", |it| it.smoothing_bits = 2),
    ];
    for (name, spoil) in cases {
        let (mut graph, mut front) = (Graph::new(), MicroFrontEnd::default());
        front.sample_rate = Some(16_000.0);
        spoil(&mut front);
        let frame = graph.parameter("frame", Type::new(ElementType::I16, &[480])).unwrap();
        let error = graph.micro_features(frame, &front).unwrap_err();
        assert_eq!(error.option(), Some(name), "{error}");
    }
}
