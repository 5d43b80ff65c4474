//! An integer front end for sound, which rounds and wraps as TFLite Micro's does.

mod fft;
mod levels;
mod pair;
mod root;

pub use fft::{Fft, Passes, Point};
pub use levels::{FilterBank, Headroom};
pub use pair::{Pair, WidePair};
pub use root::NearestRoot;
