//! Dense layers in which each output reads one span of the input.

use core::{marker::PhantomData, ops::Range};

use microfuse_contract::kernels::spans::CHUNK;

use super::Arithmetic;
use crate::kernels::{Checked, Kernel, Scratch, regions::keep_rolled};

/// The inner loop of [`Spans`].
pub trait Products<A: Arithmetic> {
    /// `sum + Σ x · w`, as far as both go.
    fn add(
        arithmetic: &A,
        sum: A::Sum,
        x: &[[A::Input; CHUNK]],
        w: &[[A::Weight; CHUNK]],
    ) -> A::Sum;
}

/// One product after another.
pub struct SpanProducts;

impl<A: Arithmetic> Products<A> for SpanProducts {
    #[inline(always)]
    fn add(
        arithmetic: &A,
        mut sum: A::Sum,
        x: &[[A::Input; CHUNK]],
        w: &[[A::Weight; CHUNK]],
    ) -> A::Sum {
        for (&[a, b, c, d], &[p, q, r, s]) in x.iter().zip(w) {
            // Most spans have only a few chunks.
            keep_rolled();
            sum = arithmetic.add(arithmetic.add(sum, a, p), b, q);
            sum = arithmetic.add(arithmetic.add(sum, c, r), d, s);
        }
        sum
    }
}

/// A dense layer over vectors of `depth` inputs. See [`microfuse_contract::kernels::spans`].
pub struct Spans<A: Arithmetic, P> {
    depth: usize,
    table: &'static [[u32; 2]],
    filter: &'static [[A::Weight; CHUNK]],
    bias: &'static [A::Sum],
    arithmetic: A,
    products: PhantomData<P>,
}

impl<A: Arithmetic, P: Products<A>> Spans<A, P> {
    /// There is a bias for each span of `table`.
    pub const fn new(
        depth: usize,
        table: &'static [u32],
        filter: &'static [A::Weight],
        bias: &'static [A::Sum],
        arithmetic: A,
    ) -> Checked<Self> {
        let (table, filter) = (table.as_chunks().0, filter.as_chunks().0);
        assert!(depth > 0 && !bias.is_empty() && table.len() == bias.len());
        let kernel = Self { depth, table, filter, bias, arithmetic, products: PhantomData };
        Checked::new(kernel, Scratch::NONE)
    }

    #[inline(always)]
    fn vector(&self, x: &[A::Input], y: &mut [A::Output]) -> Option<()> {
        let mut filter = self.filter;
        for (channel, ((&[first, chunks], &bias), y)) in
            self.table.iter().zip(self.bias).zip(y).enumerate()
        {
            keep_rolled();
            let w;
            (w, filter) = filter.split_at_checked(chunks as usize)?;
            let sum = P::add(&self.arithmetic, bias, x.get(first as usize..)?.as_chunks().0, w);
            *y = self.arithmetic.finish(sum, channel)?;
        }
        Some(())
    }
}

impl<A: Arithmetic, P: Products<A>> Kernel for Spans<A, P> {
    type Reads<'a> = &'a [A::Input];
    type Write<'a> = &'a mut [A::Output];

    #[inline]
    fn run(&self, mut x: &[A::Input], mut y: &mut [A::Output], _: &mut [u32], _: Range<usize>) {
        while let Some((vector, later_x)) = x.split_at_checked(self.depth)
            && let Some((outputs, later_y)) = y.split_at_mut_checked(self.bias.len())
        {
            keep_rolled();
            self.vector(vector, outputs);
            (x, y) = (later_x, later_y);
        }
    }
}
