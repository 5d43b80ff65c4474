//! The layers without weights: pooling, addition, mean and softmax.

use fastrand::Rng;
use microfuse_harness::Element;

use crate::{
    convolution::channels,
    trial::{Trial, constant, int8_output, multiplier, pick, requantize, samples, zero_point},
    window::Window,
};

pub fn pooling(random: &mut Rng) -> Trial {
    let (window, kind) = (Window::random(random, true), pick(random, &["max", "mean"]));
    let shape = [1, window.input[0], window.input[1], channels(random)];
    let attributes = format!("op={kind} {}", window.attributes(1));
    let (min, max) = pick(random, &[(-128, 127), (-128, 127), (-17, 127), (-40, 33)]);
    let body = constant("min", "i8", &[], &[min])
        + &constant("max", "i8", &[], &[max])
        + &format!("%pooled = reduce_window %x0 {attributes}\n")
        + "%low = max %pooled, %min\n%y = min %low, %max";
    let input = samples(random, Element::I8, &shape, 0);
    Trial::new(format!("{shape:?} {attributes}"), vec![input], &body)
}

fn image(random: &mut Rng) -> [usize; 4] {
    [1, random.usize(1..=19), random.usize(1..=19), channels(random)]
}

/// An output whose zero point makes up for the `offset` that the inputs' zero points take away.
fn centred_output(random: &mut Rng, offset: f64) -> String {
    let zero_point = (offset as i32 + random.i32(-9..=9)).clamp(-128, 127);
    int8_output(random, zero_point)
}

/// As TFLite has it: both inputs are shifted left by 20, and brought to twice the larger scale.
pub fn addition(random: &mut Rng) -> Trial {
    let shape = image(random);
    let smaller = 0.5 * (-6.0 * random.f64()).exp2();
    let scales = pick(random, &[[0.5, smaller], [smaller, 0.5], [0.5, 0.5]]);
    let zero_points = [zero_point(random), zero_point(random)];
    let inputs = zero_points.map(|zero_point| samples(random, Element::I8, &shape, zero_point));
    let offset = scales[0] * f64::from(zero_points[0]) + scales[1] * f64::from(zero_points[1]);
    let any = 0.4 + 3.0 * random.f64();
    let gain = pick(random, &[1.0, any, any, any]);
    let body = format!(
        "%y = quantized_add %x0, %x1 zero_points={zero_points:?} headroom=20 alignments={:?} \
         multiplier={:?} output=[to=i8 input_zero_point=0 input_shift=0 rounding=twice {}]",
        scales.map(multiplier),
        multiplier(gain / f64::from(1 << 20)),
        centred_output(random, gain * offset),
    );
    Trial::new(format!("{shape:?}"), inputs.into(), &body)
}

pub fn mean(random: &mut Rng) -> Trial {
    let (shape, zero_point) = (image(random), zero_point(random));
    let count = (shape[1] * shape[2]) as i32;
    let gain = 0.3 + random.f64();
    let output = centred_output(random, gain * f64::from(zero_point));
    let attributes = format!("to=i8 input_zero_point={} {output}", zero_point * count);
    let body = "%wide = convert %x0 to=i32\n%sum = reduce %wide op=add axes=[1,2]\n".to_owned()
        + &requantize("y", "sum", &[gain / f64::from(count)], &attributes);
    let input = samples(random, Element::I8, &shape, zero_point);
    Trial::new(format!("{shape:?}"), vec![input], &body)
}

/// In integers: a float's `exp` is not the evaluator's to the last bit. The longest rows overflow
/// the total of an `i8` softmax.
pub fn softmax(random: &mut Rng) -> Trial {
    let length = pick(random, &[1, 2, 3, 10, 12, 35, 100, 513, 4100]);
    let shape = [pick(random, &[1, 1, 2]), random.usize(1..=3), length];
    let step = (-9.0 * random.f64()).exp2();
    let powers = (0..256).map(|gap| ((-step * f64::from(gap)).exp() * 2_f64.powi(31)) as i32);
    let powers: Vec<_> = powers.take_while(|&power| power >= 1 << 11).chain([0]).collect();
    let of_i8 =
        |to| format!("softmax_i8 %x0 axes=[2] to={to} powers=i32[{}] {powers:?}", powers.len());
    let table = |f: fn(f64) -> f64| -> Vec<_> {
        (0..=512).map(|n| (32768.0 * f(f64::from(n) / 512.0)) as i16).collect()
    };
    let of_i16 = format!(
        "softmax_i16 %x0 axes=[2] multiplier={:?} widest_gap={} powers=i16[513] {:?} \
         inverses=i16[513] {:?}",
        multiplier(step / 64.0 * 6553.5),
        (10.1 * 64.0 / step).min(65535.0) as i32,
        table(|x| (10.0 * x - 10.0).exp()),
        table(|x| 1.0 / (1.0 + x)),
    );
    let (name, element, layer) = match random.usize(..4) {
        0 => ("i16", Element::I16, of_i16),
        1 => ("i8 to i16", Element::I8, of_i8("i16")),
        _ => ("i8", Element::I8, of_i8("i8")),
    };
    let input = samples(random, element, &shape, 0);
    Trial::new(format!("{name} {shape:?}"), vec![input], &format!("%y = {layer}"))
}
