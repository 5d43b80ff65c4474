//! Linear filters, against their recurrence in `f64`.

use fastrand::Rng;

use crate::{
    transforms::trial,
    trial::{Trial, pick},
};

pub fn any(random: &mut Rng) -> Trial {
    let (taps, poles) = (pick(random, &[1, 2, 3, 8, 9, 12, 35]), pick(random, &[0, 0, 1, 2, 5]));
    // The magnitudes of each set add up to at most a half, so no output is above 1.
    let [forward, back] = [taps, poles].map(|count: usize| {
        let scale = 256.0 * count.next_power_of_two() as f64;
        Vec::from_iter((0..count).map(|_| f64::from(random.i8(..)) / scale))
    });
    let shape = [random.usize(1..=3), poles + taps - 1 + random.usize(1..=27)];
    let layer = format!("filter %x0 taps=f32[{taps}] {forward:?} feedback=f32[{poles}] {back:?}");
    let dot = |factors: &[f64], values: &[f64]| -> f64 {
        factors.iter().zip(values).map(|(factor, value)| factor * value).sum()
    };
    trial(random, (format!("{taps} taps, {poles} poles"), layer), &shape, 1.0, |x| {
        let filtered = |row: &[f64]| {
            let mut y = row[..poles].to_vec();
            for (n, window) in row[poles..].windows(taps).enumerate() {
                y.push(dot(&forward, window) + dot(&back, &y[n..]));
            }
            y
        };
        x.chunks(shape[1]).flat_map(filtered).collect()
    })
}
