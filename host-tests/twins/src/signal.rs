//! The steps of an integer front end for sound.

use fastrand::Rng;
use microfuse_harness::{Element, Samples};

use crate::trial::{Trial, pick, samples};

/// Each radix comes first and later, and the middle bin is there or not.
const LENGTHS: [usize; 12] = [4, 6, 8, 10, 16, 24, 36, 100, 150, 256, 480, 512];

pub fn any(random: &mut Rng) -> Trial {
    match random.usize(..6) {
        0 => headroom(random),
        1 => filter_bank(random),
        2 => root(random),
        _ => {
            let factors = [(2_usize, 2..6), (3, 0..3), (5, 0..2)];
            let length =
                factors.map(|(prime, powers)| prime.pow(random.u32(powers))).iter().product();
            let is_inverse = random.bool();
            fft(random, length, is_inverse)
        }
    }
}

pub fn chosen(random: &mut Rng) -> Vec<Trial> {
    let mut trials = vec![headroom(random), filter_bank(random), root(random)];
    for length in LENGTHS {
        trials.extend([false, true].map(|is_inverse| fft(random, length, is_inverse)));
    }
    trials
        .into_iter()
        .map(|trial| Trial { name: format!("signal {}", trial.name), ..trial })
        .collect()
}

fn fft(random: &mut Rng, length: usize, is_inverse: bool) -> Trial {
    let shorter = 2 * random.usize(1..=length / 2);
    let size = if is_inverse { length + 2 } else { pick(random, &[length, shorter]) };
    let shape = [random.usize(1..=3), size];
    let mut input = samples(random, Element::I16, &shape, 0);
    // Halving 16384 is a tie, and negating −32768 wraps, so these show the order of the steps.
    for _ in 0..4 {
        let edges = [-32768, -16384, -2, 0, 2, 16384, i16::MAX];
        input
            .rows
            .push((0..shape[0] * size).flat_map(|_| pick(random, &edges).to_le_bytes()).collect());
    }
    let layer = format!("integer_fft %x0 length={length} is_inverse={is_inverse}");
    Trial::new(format!("{shape:?} {layer}"), vec![input], &format!("%y = {layer}"))
}

/// Frames of every loudness, some with −32768 in them.
fn headroom(random: &mut Rng) -> Trial {
    let length = random.usize(33..100);
    let rows = (0..51).map(|row| {
        let mut frame: Vec<_> =
            (0..length).map(|_| (i32::from(random.i16(..)) >> (row / 3)) as i16).collect();
        match row % 3 {
            0 => frame[random.usize(..length)] = i16::MIN,
            1 => frame[random.usize(..length)] = i16::MIN >> (row / 3).min(15),
            _ => {}
        }
        frame.iter().flat_map(|sample| sample.to_le_bytes()).collect()
    });
    let silence = vec![0; 2 * length];
    let input = Samples {
        element: Element::I16,
        shape: vec![length],
        rows: rows.chain([silence]).collect(),
    };
    Trial::new(format!("headroom {length}"), vec![input], "%y = headroom %x0")
}

fn filter_bank(random: &mut Rng) -> Trial {
    let widths: Vec<_> = (0..random.usize(4..20)).map(|_| random.usize(..7)).chain([1]).collect();
    let taps = widths.iter().sum();
    let weights: Vec<_> = (0..2 * taps).map(|_| random.i16(0..)).collect();
    let mut rows = vec![vec![0xff; 4 * taps]];
    for bits in [0, 0, 9, 20] {
        rows.push((0..taps).flat_map(|_| (random.u32(..) >> bits).to_le_bytes()).collect());
    }
    let input = Samples { element: Element::U32, shape: vec![taps], rows };
    let body = format!("%y = filter_bank %x0 widths={widths:?} weights=i16[{taps},2] {weights:?}");
    Trial::new(format!("filter_bank {widths:?}"), vec![input], &body)
}

/// Numbers of every size, where the root or its rounding turns, and where that must not carry.
fn root(random: &mut Rng) -> Trial {
    let roots = (0..32).flat_map(|bits| [u32::MAX >> bits, random.u32(..) >> bits, 1 << bits]);
    let roots: Vec<_> = roots.map(u64::from).collect();
    let rests: [fn(u64) -> u64; 5] = [|_| u64::MAX, |_| 0, |n| n, |n| n + 1, |n| 2 * n];
    let rows = rests.map(|rest| {
        roots.iter().flat_map(|&n| (n * n).wrapping_add(rest(n)).to_le_bytes()).collect()
    });
    let input = Samples { element: Element::U64, shape: vec![roots.len()], rows: rows.into() };
    Trial::new("root".into(), vec![input], "%y = nearest_root %x0")
}
