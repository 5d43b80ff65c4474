//! The demo's application code, which knows no board: it reads handwritten digits.

#![no_std]
#![forbid(unsafe_code)]

/// From 8 × 8 pixels of ink, 0 to 16, to the chance of each digit.
#[microfuse::model("../models/digits/model.tflite", self_test)]
pub struct Digits;

/// The digits 0 to 9 in turn, none of which the model was trained on.
const PICTURES: &[[[u8; 8]; 8]] =
    include_bytes!("../../models/digits/pictures.bin").as_chunks().0.as_chunks().0;

/// Logs what the model makes of each picture, and says whether it read them all correctly
/// and with confidence.
pub fn read_pictures(model: &mut Digits) -> bool {
    defmt::info!(
        "digits: {} bytes of RAM, {} bytes of weights, {} MACs",
        Digits::RAM_BYTES,
        Digits::WEIGHT_BYTES,
        Digits::MACS,
    );
    let mut correct = 0;
    for (digit, picture) in PICTURES.iter().enumerate() {
        let chances = model.predict_shaped(&picture.map(|row| row.map(f32::from)));
        if let Some(best) = microfuse::top_k::<1, _>(&chances).first() {
            let percent = (best.score * 100.0) as u8;
            defmt::info!("a picture of {} reads as {} ({}%)", digit, best.index, percent);
            correct += usize::from(best.index == digit && percent >= 90);
        }
    }
    defmt::info!("{} of {} correct", correct, PICTURES.len());
    correct == PICTURES.len()
}
