//! The steps of an integer front end for sound, other than its transform, that kernels speed up.

use super::{Definition, Reach, attributes, exactly};
use crate::{
    Result,
    error::ensure,
    ir::{BinaryOp::*, ElementType::*, *},
    list::MapEach,
};

attributes! {
    /// `(x: i16[n])`: an `i32`, the bits by which TFLite Micro finds that `x` can be shifted left.
    struct Headroom {}
}

impl Definition for Headroom {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        signal::vector(graph, x, I16)?;
        // A scan, not a maximum: in TFLite Micro the magnitude of −32768 wraps and restarts the search.
        let body = Graph::function(
            [I32, I16].map_each(|element| Type::new(element, [])),
            |body, inputs| {
                let peak = body.formula([inputs[0], inputs[1]], |[peak, x]| {
                    let x = x.to(I32);
                    x.gt(peak).select(x, (-x).max(peak).to(I16).to(I32))
                })?;
                Ok(vec![peak])
            },
        )?;
        let zero = graph.scalar(I32, 0);
        let peak = graph.add(Op::Fold { axes: vec![0], body }, &[x, zero])?;
        let bits = graph.formula([peak], |[peak]| {
            peak.gt(0).select(peak.unary(UnaryOp::LeadingZeros) - 17, 0)
        })?;
        Ok(vec![bits])
    }
}

attributes! {
    /// `(x: u32[n])`: `u64[bands − 1]`, the sums under overlapping triangles, two of which share
    /// each band of `x`.
    struct FilterBank {
        /// The elements in each band.
        widths: Vec<usize>,
        /// `i16[n, 2]`: what an element of band `b` gives to channel `b − 1`, and to channel `b`.
        weights: Tensor,
    }
}

impl Definition for FilterBank {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let ([x], Self { widths, weights }) = (exactly(operands)?, self);
        let taps = signal::vector(graph, x, U32)?;
        ensure!(*weights.ty() == Type::new(I16, [taps, 2]), "its weights must be i16[{taps}, 2]");
        ensure!((2..=0xffff).contains(&widths.len()), "it must have from 2 to 65,535 bands");
        let mut bands = Vec::new();
        for (band, &width) in widths.iter().enumerate() {
            ensure!(width <= taps - bands.len(), "its bands are wider than its input");
            bands.resize(bands.len() + width, band);
        }
        ensure!(bands.len() == taps, "its bands are narrower than its input");
        let narrowest = if widths.len() <= usize::from(u8::MAX) { U8 } else { U16 };
        let bands = graph.constant(Tensor::vector(narrowest, bands));
        let weights = graph.constant(weights.clone());
        let mut sums = graph.fill(U64, &[widths.len() - 1], 0)?;
        for side in 0..2 {
            let [targets, products] =
                graph.formulas([bands, x, weights], |[bands, x, weights]| {
                    let weights = weights.slice(1, side, 1).reshape(&[taps]);
                    [bands.to(I32) - (1 - side), x.to(U64) * weights.to(U64)]
                })?;
            sums = graph.add(Op::Scatter(Some(Add)), &[sums, targets, products])?;
        }
        Ok(vec![sums])
    }
}

attributes! {
    /// `(x: u64[n])`: `u32[n]`, the nearest square roots. That of a 32-bit number stays within 16
    /// bits, as that of any other does within 32.
    struct NearestRoot {}
}

impl Definition for NearestRoot {
    fn reach(&self) -> Reach<'_> {
        Reach::Whole
    }

    fn define(&self, graph: &mut Graph, operands: &[Value]) -> Result<Vec<Value>> {
        let [x] = exactly(operands)?;
        let length = signal::vector(graph, x, U64)?;
        fn square(root: Term) -> Term {
            root.to(U64) * root.to(U64)
        }
        let zeros = graph.fill(U32, &[length], 0)?;
        let floor = graph.counted_loop(32, &[zeros], &[x], |body, trip, root, x| {
            let root = body.formula([trip, root[0], x[0]], |[trip, root, x]| {
                let guess = root | (trip.constant(Tensor::scalar(U32, 1u32 << 31)) >> trip.to(U32));
                square(guess).gt(x).select(root, guess)
            })?;
            Ok(vec![root])
        })?;
        let nearest = graph.formula([x, floor[0]], |[x, floor]| {
            let has_room = floor.binary(Ne, u16::MAX) & floor.binary(Ne, u32::MAX);
            floor + ((x - square(floor)).gt(floor.to(U64)) & has_room).to(U32)
        })?;
        Ok(vec![nearest])
    }
}
