//! Hears four words in a stream of 16 kHz sound. It knows no board.

#![no_std]
#![forbid(unsafe_code)]

use microfuse::Detector;

/// The samples that [`Listener::hear`] takes at a time, which last 20 ms.
pub const BLOCK: usize = 320;

/// The model's classes. The first is silence, noise and any other sound.
const WORDS: [&str; 5] = ["", "I", "you", "we", "ow"];

microfuse::graph! {
    /// The chance of each class in the last 510 ms. A run takes and computes only what is new.
    #[options(hop = 320, ram = "8KiB")]
    fn Words(pcm: Tensor<i16, [8160]>) -> Tensor<f32, [1, 5]> {
        // The front end of `models/words.py`.
        let bands = (pcm as f32 / 32768.0).log_mel(
            preset = "tf.signal", sample_rate = 16000, frame = 480, hop = 320, mels = 24,
            offset = 0.05,
        );
        model!("../models/words.tflite").predict(bands.insert_axis(0))
    }
}

/// All the RAM that listening takes.
pub struct Listener {
    model: Words,
    detector: Detector<f32, { WORDS.len() }, 4>,
}

impl Listener {
    /// One that has heard only silence.
    #[expect(clippy::new_without_default, reason = "it is for a static, which needs a `const fn`")]
    pub const fn new() -> Self {
        // A word must average 80% over four blocks, and no other can follow within 300 ms.
        Self { model: Words::new(), detector: Detector::new(0.8).hold_off(15).ignore::<0>() }
    }

    /// Takes the next samples. If they complete a word, it logs that and gives it.
    pub fn hear(&mut self, block: &[i16; BLOCK]) -> Option<&'static str> {
        let word = self.detector.push(self.model.run_shaped(block))?;
        defmt::info!("heard \"{=str}\" ({}%)", WORDS[word.index], (word.score * 100.0) as u8);
        Some(WORDS[word.index])
    }
}
