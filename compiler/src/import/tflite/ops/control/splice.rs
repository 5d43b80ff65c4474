//! The converter's way to store into a list: `concatenate(x[..i], item, x[i + 1..])`.
//!
//! The two slices have sizes that change with `i`, so they have no value of their own. They are
//! noted as pieces, and the concatenation becomes an update of `x` in place.

use std::collections::HashMap;

use crate::{
    Result,
    error::error,
    import::tflite::{call::resolve_axis, schema::Operator, scope::Scope},
    induction::Affine,
    ir::{Graph, Value},
    list::MapEach,
};

/// The slices of one call of a subgraph whose sizes are not static, by tensor index.
#[derive(Default)]
pub struct Pieces(HashMap<usize, Piece>);

/// All of `whole` along `axis` before `cut`, or all from there on.
#[derive(Clone, Copy)]
struct Piece {
    whole: Value,
    axis: usize,
    cut: Affine,
    is_head: bool,
}

impl Pieces {
    /// Refuses any other use of a piece.
    pub fn check_static(&self, tensor: usize) -> Result<()> {
        match self.0.contains_key(&tensor) {
            false => Ok(()),
            true => Err(error!(
                "the size of the slice in tensor {tensor} is not known until the model runs"
            )
            .help("all memory is planned at build time, so slice a fixed size and mask the rest")),
        }
    }
}

impl Scope<'_, '_> {
    /// Notes the output of a SLICE as a piece if it is one, and says so.
    pub(super) fn note_piece(&mut self, graph: &mut Graph, operator: &Operator) -> Result<bool> {
        let [Some(x), Some(begin), Some(size)] = operator.inputs[..] else {
            return Ok(false);
        };
        let operands = [self.value(graph, x)?, self.value(graph, begin)?, self.value(graph, size)?];
        let piece = Piece::of_slice(graph, operands);
        self.pieces.0.extend(piece.map(|piece| (operator.outputs[0], piece)));
        Ok(piece.is_some())
    }

    /// The result of a CONCATENATION, if it puts an item between two pieces that just fit it.
    pub(super) fn splice(
        &mut self,
        graph: &mut Graph,
        operator: &Operator,
    ) -> Result<Option<Value>> {
        let [Some(a), Some(b), Some(c)] = operator.inputs[..] else {
            return Ok(None);
        };
        let (Some(&head), Some(&tail)) = (self.pieces.0.get(&a), self.pieces.0.get(&c)) else {
            return Ok(None);
        };
        let item = self.value(graph, b)?;
        let axis = resolve_axis(operator.options.get::<i32>(0)?, graph.rank(item))?;
        let scaling = |tensor: usize| {
            let info = &self.subgraph.tensors[tensor];
            (&info.scales, &info.zero_points)
        };
        let only_moves = operator.options.get::<u8>(1)? == 0
            && [a, b, c].map_each(scaling) == [scaling(operator.outputs[0]); 3];
        if !only_moves || !head.frames(tail, graph, item, axis) {
            return Ok(None);
        }
        let position = head.cut.value(graph)?;
        let room = graph.dims(head.whole)[axis].saturating_sub(graph.dims(item)[axis]);
        let position = graph.require_in_range(position, &[room + 1])?;
        graph.with_layer_at(head.whole, axis, position, item).map(Some)
    }
}

impl Piece {
    fn of_slice(graph: &Graph, [whole, begin, size]: [Value; 3]) -> Option<Self> {
        let dims = graph.dims(whole);
        let is_index = |x| graph.dims(x) == [dims.len()] && graph.element(x).is_integer();
        if !is_index(begin) || !is_index(size) {
            return None;
        }
        let mut piece = None;
        for (axis, &length) in dims.iter().enumerate() {
            let [begin, size] = [begin, size].map_each(|vector| Affine::of(graph, vector, axis));
            let (cut, is_head) = match (begin.constant(), size.constant()) {
                (Some(0), Some(size)) if size == -1 || size == length as i128 => continue,
                (Some(0), None) if piece.is_none() => (size, true),
                (None, Some(-1)) if piece.is_none() => (begin, false),
                _ => return None,
            };
            piece = Some(Self { whole, axis, cut, is_head });
        }
        piece
    }

    /// Whether this piece and `tail` leave just the room for `item` along `axis`.
    fn frames(self, tail: Self, graph: &Graph, item: Value, axis: usize) -> bool {
        let mut dims = graph.dims(self.whole).to_vec();
        dims[self.axis] = usize::try_from(tail.cut.offset - self.cut.offset).unwrap_or(usize::MAX);
        (self.is_head, tail.is_head) == (true, false)
            && (self.whole, self.axis, self.cut.base) == (tail.whole, tail.axis, tail.cut.base)
            && (self.axis, &dims[..]) == (axis, graph.dims(item))
    }
}
