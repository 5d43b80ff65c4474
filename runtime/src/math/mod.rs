//! Functions of floats, under the names of the compiler's operations. None can panic.

pub mod double;
pub mod fast;
mod logarithm;
pub mod precise;
mod remainder;
mod trigonometry;
