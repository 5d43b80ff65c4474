//! `x[i]` for an index that is not known until the model runs, which arrives as STRIDED_SLICE.

use crate::{
    Result, eval,
    import::tflite::{schema::Operator, scope::Scope},
    induction::Affine,
    ir::{Graph, Value},
    list::MapEach,
};

impl Scope<'_, '_> {
    /// The result of `operator`, if it is such a subscript, and otherwise only takes whole axes.
    pub(super) fn subscript(
        &mut self,
        graph: &mut Graph,
        operator: &Operator,
    ) -> Result<Option<Value>> {
        let [Some(x), Some(begin), Some(_), Some(strides)] = operator.inputs[..] else {
            return Ok(None);
        };
        let [x, begin, strides] = [x, begin, strides].map_each(|tensor| self.value(graph, tensor));
        let (mut x, begin, strides) = (x?, begin?, strides?);
        let mask = |slot| operator.options.get::<u32>(slot);
        let (whole, picked) = (mask(0)? & mask(1)?, mask(4)?);
        let &[count] = graph.dims(begin) else {
            return Ok(None);
        };
        let is_subscript = count <= graph.rank(x)
            && (0..count).all(|axis| (whole | picked) >> axis & 1 == 1)
            && mask(0)? & picked == 0
            && mask(2)? | mask(3)? == 0
            && graph.element(begin).is_signed_integer()
            && eval::constant(graph, strides)
                .is_some_and(|strides| strides.splat() == Some(1.into()))
            && eval::constant(graph, begin).is_none();
        if !is_subscript {
            return Ok(None);
        }
        for axis in (0..count).rev().filter(|axis| picked >> axis & 1 == 1) {
            let (index, length) =
                (Affine::of(graph, begin, axis).value(graph)?, graph.dims(x)[axis]);
            x = graph.formula([x, index], |[x, index]| {
                let index = index.lt(0).select(index + length, index);
                x.gather(index.then(|graph, it| graph.require_in_range(it, &[length])), axis)
            })?;
        }
        Ok(Some(x))
    }
}
