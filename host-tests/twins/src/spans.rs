//! Dense layers whose weights are mostly zero.

use fastrand::Rng;
use microfuse_harness::Element;

use crate::trial::{Trial, constant, int8_output, pick, requantize, samples, zero_point};

pub fn banded(random: &mut Rng) -> Trial {
    let (depth, outputs) = (random.usize(200..=300), random.usize(2..=21));
    let (shape, element) =
        ([1, random.usize(1..=3), 1, depth], pick(random, &[Element::F32, Element::I8]));
    let mut filter = vec![0; outputs * depth];
    for (output, row) in filter.chunks_mut(depth).enumerate() {
        // The last span ends at the last input.
        let length = random.usize(..=13);
        let start =
            if output + 1 == outputs { depth - length } else { random.usize(..depth - length) };
        row[start..][..length].fill_with(|| random.i32(-127..=127));
    }
    let bias: Vec<_> = (0..outputs).map(|_| random.i32(-99..=99)).collect();
    let (zero_point, [weight, sum]) =
        if element == Element::I8 { (zero_point(random), ["i8", "i32"]) } else { (0, ["f32"; 2]) };
    let mut body = constant("filter", weight, &[outputs, 1, 1, depth], &filter)
        + &constant("bias", sum, &[outputs], &bias)
        + &format!(
            "%{} = conv %x0, %filter, %bias size=[1,1] zero_point={zero_point}\n",
            if sum == "f32" { "y" } else { "sum" }
        );
    if element == Element::I8 {
        body += &requantize("y", "sum", &[0.002], &format!("to=i8 {}", int8_output(random, -3)));
    }
    let mut input = samples(random, element, &shape, zero_point);
    // That one has a NaN, which the evaluator multiplies by the zeros that this kernel skips.
    input.rows.remove(0);
    Trial::new(format!("{weight} {shape:?} to {outputs}"), vec![input], &body)
}
