//! Dense layers in which each output reads one span of the input.
//!
//! A table has two words for each output: the first input of its span, and its number of chunks.
//! The weights of the spans follow one another.

/// Weights that are multiplied at a time.
pub const CHUNK: usize = 4;
