//! The layers without weights: pooling, addition and mean.

use fastrand::Rng;
use microfuse_harness::Element;

use crate::{
    convolution::channels,
    trial::{Trial, constant, int8_output, pick, requantize, samples, zero_point},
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
    let (mut body, mut inputs, mut offset) = (String::new(), Vec::new(), 0.0);
    for (number, scale) in scales.into_iter().enumerate() {
        let zero_point = zero_point(random);
        let attributes = format!("to=i32 input_zero_point={zero_point} input_shift=20");
        body += &requantize(&format!("term{number}"), &format!("x{number}"), &[scale], &attributes);
        offset += scale * f64::from(zero_point);
        inputs.push(samples(random, Element::I8, &shape, zero_point));
    }
    let any = 0.4 + 3.0 * random.f64();
    let gain = pick(random, &[1.0, any, any, any]);
    let output = centred_output(random, gain * offset);
    body += "%sum = add %term0, %term1\n";
    body += &requantize("y", "sum", &[gain / f64::from(1 << 20)], &format!("to=i8 {output}"));
    Trial::new(format!("{shape:?}"), inputs, &body)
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
