//! An [`Offer`] under the names by which `lower` holds one.

use std::{fmt::Debug, rc::Rc};

use super::{Descriptor, Offer, Weights};

/// The methods are those of [`Offer`].
pub(crate) trait Kernel: Debug {
    fn offer(&self) -> Offer;

    fn name(&self) -> String {
        self.offer().name()
    }

    fn scratch_bytes(&self, rows: usize) -> usize {
        self.offer().scratch_bytes(rows)
    }

    fn cycles(&self, rows: usize) -> u64 {
        self.offer().cycles(rows)
    }

    fn emit(&self, weights: &mut Weights) -> Descriptor {
        self.offer().emit(weights)
    }
}

impl Kernel for Offer {
    fn offer(&self) -> Offer {
        self.clone()
    }
}

/// The arguments of [`Offer::batched`].
#[derive(Debug)]
pub(crate) struct Batched {
    pub kernel: Rc<dyn Kernel>,
    pub input: usize,
    pub spanned: usize,
    pub output: usize,
    pub rows: usize,
}

impl Kernel for Batched {
    fn offer(&self) -> Offer {
        self.kernel.offer().batched([self.input, self.spanned, self.output, self.rows])
    }
}
