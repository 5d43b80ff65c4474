//! Greedy non-maximum suppression, as a loop that takes one detection a trip.
//!
//! Classes do not suppress one another. So taking the best candidate of any class on each trip gives
//! the same as suppressing class by class and sorting afterwards, and needs no sort.

use crate::{
    Result,
    ir::{BinaryOp, ElementType::*, Graph, Term, Value},
    list::MapEach,
};

pub(super) struct Suppression {
    /// The most detections in all.
    pub detections: usize,
    /// The most detections of one class.
    pub per_class: usize,
    pub least_score: f32,
    /// A box goes if its intersection over union with a better one is above this.
    pub most_overlap: f32,
}

/// Detections from best to worst. Equal scores go by class, then by box.
pub(super) struct Detections {
    /// `i32[detections]`
    pub boxes: Value,
    /// `i32[detections]`
    pub classes: Value,
    /// `f32[detections]`; negative infinity where there is no detection.
    pub scores: Value,
}

impl Suppression {
    /// For `corners` (top, left, bottom, right), each `[boxes]`, and `scores: [classes, boxes]`.
    pub fn run(&self, graph: &mut Graph, corners: [Value; 4], scores: Value) -> Result<Detections> {
        let classes = graph.dims(scores)[0];
        let carried = [
            graph.fill(I32, &[self.detections], 0)?,
            graph.fill(I32, &[self.detections], 0)?,
            graph.fill(F32, &[self.detections], 0)?,
            graph.binary_with(BinaryOp::Ge, scores, self.least_score)?,
            graph.fill(I32, &[classes], self.per_class)?,
        ];
        let captured = [&corners[..], &[scores]].concat();
        let last = graph.counted_loop(
            self.detections,
            &carried,
            &captured,
            |body, trip, carried, captured| {
                let (open, quotas) = (carried[3], carried[4]);
                let best @ [index, class, _] = best(body, captured[4], open)?;
                let mut next = Vec::new();
                for (&list, entry) in carried.iter().zip(best) {
                    let entry = body.reshape(entry, &[1])?;
                    next.push(body.with_layer_at(list, 0, trip, entry)?);
                }
                let corners = [captured[0], captured[1], captured[2], captured[3]];
                let spared = self.spared(body, corners, index)?;
                next.extend(close(body, [open, quotas, spared, class])?);
                Ok(next)
            },
        )?;
        Ok(Detections { boxes: last[0], classes: last[1], scores: last[2] })
    }

    /// For each box, whether it is another than box `index`, and overlaps it little enough.
    fn spared(&self, graph: &mut Graph, corners: [Value; 4], index: Value) -> Result<Value> {
        fn area<'a>([top, left, bottom, right]: [Term<'a>; 4]) -> Term<'a> {
            (bottom - top).max(0.0) * (right - left).max(0.0)
        }
        let [top, left, bottom, right] = corners;
        let boxes = graph.iota(I32, &[graph.dims(top)[0]], 0)?;
        graph.formula(
            [top, left, bottom, right, boxes, index],
            |[top, left, bottom, right, boxes, index]| {
                let each = [top, left, bottom, right];
                let one = each.map(|side| side.gather(index, 0));
                let shared = area([
                    top.max(one[0]),
                    left.max(one[1]),
                    bottom.min(one[2]),
                    right.min(one[3]),
                ]);
                let overlap = shared / (area(one) + area(each) - shared);
                !overlap.gt(self.most_overlap) & boxes.binary(BinaryOp::Ne, index)
            },
        )
    }
}

/// The box, the class and the score of the best candidate that is still `open`.
fn best(graph: &mut Graph, scores: Value, open: Value) -> Result<[Value; 3]> {
    let (count, boxes) = (graph.ty(scores).count(), graph.dims(scores)[1]);
    graph.formulas([scores, open], |[scores, open]| {
        let candidates = open.select(scores, f32::NEG_INFINITY).reshape(&[count]);
        let position = candidates.then(|graph, x| graph.arg_extreme(x, 0, BinaryOp::Gt));
        let (index, class) = (position.binary(BinaryOp::Rem, boxes), position / boxes);
        // Picking from `candidates` would keep all of them in memory.
        let [score, is_open] = [scores, open].map_each(|all| all.gather(class, 0).gather(index, 0));
        [index, class, is_open.select(score, f32::NEG_INFINITY)]
    })
}

/// The open candidates and the quotas after a detection of `class` that leaves `spared`.
fn close(graph: &mut Graph, [open, quotas, spared, class]: [Value; 4]) -> Result<[Value; 2]> {
    let row = graph.layer_at(open, 0, class)?;
    let quota = graph.layer_at(quotas, 0, class)?;
    let [row, quota] = graph.formulas([row, quota, spared], |[row, quota, spared]| {
        [row & spared & quota.gt(1), quota - 1]
    })?;
    Ok([graph.with_layer_at(open, 0, class, row)?, graph.with_layer_at(quotas, 0, class, quota)?])
}
