//! Plays a clip to the listener, and exits with status 0 if it hears each word once, in its time.

#![no_std]
#![no_main]

use listener::{BLOCK, Listener};

/// Little-endian samples, which the model was not trained on.
const CLIP: &[[u8; 2]] = include_bytes!("../../../models/words.pcm").as_chunks().0;

/// What `models/words.py` put into each equal part of the clip. `None` is a vowel that is no word.
const SPOKEN: [Option<&str>; 5] = [Some("we"), None, Some("I"), Some("ow"), Some("you")];

#[cortex_m_rt::entry]
fn main() -> ! {
    let listener = defmt::unwrap!(cortex_m::singleton!(: Listener = Listener::new()));
    defmt::info!("listener: {} bytes of RAM", size_of::<Listener>());
    let mut heard = [None; SPOKEN.len()];
    for (part, heard) in CLIP.chunks(CLIP.len() / SPOKEN.len()).zip(&mut heard) {
        for block in part.as_chunks::<BLOCK>().0 {
            if let Some(word) = listener.hear(&block.map(i16::from_le_bytes)) {
                defmt::assert!(heard.replace(word).is_none(), "two words for one");
            }
        }
    }
    defmt::assert_eq!(heard, SPOKEN);
    qemu::exit(0)
}
