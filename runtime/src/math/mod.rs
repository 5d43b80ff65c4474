//! Functions of floats, under the names of the compiler's operations. None can panic.

pub mod double;
pub mod fast;
mod logarithm;
pub mod precise;
mod remainder;
mod trigonometry;

/// Whether floats are computed in software, which changes what is worth approximating.
const IS_SOFT: bool = cfg!(all(target_os = "none", not(microfuse_fpu)));
