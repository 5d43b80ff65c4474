//! Graphs that tempt the optimiser to keep much on the stack, each kind in a way of its own.

use microfuse_compiler::ElementType::*;

use crate::draft::{Draft, Tensor};

type Kind = fn(&mut Draft) -> Option<Vec<Tensor>>;

pub const KINDS: [Kind; 8] = [
    Draft::product_of_short_loops,
    |draft| draft.terms_used_twice(false),
    |draft| draft.terms_used_twice(true),
    Draft::many_parts,
    Draft::many_axes,
    Draft::many_ports,
    Draft::many_kernels,
    Draft::deep_loops,
];

impl Draft {
    /// The graph that `KINDS[kind]` draws.
    pub fn demanding(&mut self, kind: usize) -> String {
        let outputs = KINDS[kind](self).expect("each step is well typed");
        format!("graph {}", self.finish(&outputs))
    }

    /// Both inner loops are short enough to unroll, and one operand ignores the loop around them.
    fn product_of_short_loops(&mut self) -> Option<Vec<Tensor>> {
        let (depth, columns) = (self.rng.usize(24..=30), self.rng.usize(7..=9));
        let left = self.parameter(F32, &[5, 27, depth]);
        let right = self.parameter(F32, &[5, depth, columns]);
        let axes = "left_batch=[0] right_batch=[0] left=[2] right=[1]";
        Some(vec![self.add("dot", &[&left, &right], axes)?])
    }

    fn column(&mut self, x: &Tensor, column: usize) -> Option<Tensor> {
        let size = [x.dims[0], x.dims[1], 1];
        self.add("slice", &[x], &format!("start=[0,0,{column}] size={size:?} stride=[1,1,1]"))
    }

    /// One long loop body, in which every wide term is needed at the start and again at the end.
    fn terms_used_twice(&mut self, is_computed: bool) -> Option<Vec<Tensor>> {
        let (element, count) = (self.pick(&[I64, U64]), self.rng.usize(50..=80));
        let x = self.parameter(element, &[5, 12, count]);
        let term = |column| match is_computed {
            true => self.column(&x, column).and_then(|x| self.add("mul", &[&x, &x], "")),
            false => Some(self.constant(element, &[5, 12, 1])),
        };
        let terms: Vec<_> = (0..count).map(term).collect::<Option<_>>()?;
        let mut total = self.column(&x, 0)?;
        for (position, term) in terms.iter().chain(terms.iter().rev()).enumerate() {
            total = self.add(["add", "xor"][position % 2], &[&total, term], "")?;
        }
        Some(vec![total])
    }

    fn many_parts(&mut self) -> Option<Vec<Tensor>> {
        let count = self.rng.usize(100..=140);
        let x = self.parameter(I32, &[3, 12, count]);
        let parts = (0..count).map(|part| self.column(&x, part * 7 % count));
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        Some(vec![self.add("concatenate", &Vec::from_iter(&parts), "axis=2")?])
    }

    fn many_axes(&mut self) -> Option<Vec<Tensor>> {
        let mut total = self.parameter(I32, &[2; 11]);
        let x = total.clone();
        for _ in 0..3 {
            let mut axes = Vec::from_iter(0..x.dims.len());
            self.rng.shuffle(&mut axes);
            let turned = self.add("transpose", &[&x], &format!("axes={axes:?}"))?;
            total = self.add("add", &[&total, &turned], "")?;
        }
        Some(vec![total])
    }

    fn many_ports(&mut self) -> Option<Vec<Tensor>> {
        let inputs: Vec<_> = (0..32).map(|_| self.parameter(I32, &[6, 11])).collect();
        let mut total = inputs[0].clone();
        for input in &inputs[1..] {
            total = self.add("xor", &[&total, input], "")?;
        }
        inputs.iter().map(|input| self.add("mul", &[&total, input], "")).collect()
    }

    /// Each round takes two kernels, which stream rows through one another.
    fn many_kernels(&mut self) -> Option<Vec<Tensor>> {
        let mut x = self.parameter(I32, &[40, 33]);
        for _ in 0..30 {
            let sums = self.add("reduce", &[&x], "op=add axes=[1]")?;
            let sums = self.add("reshape", &[&sums], "dims=[40,1]")?;
            x = self.add("xor", &[&x, &sums], "")?;
        }
        Some(vec![x])
    }

    fn deep_loops(&mut self) -> Option<Vec<Tensor>> {
        let (x, trips) = (self.parameter(I32, &[300]), self.parameter(I32, &[]));
        Some(vec![self.nest_in_loops(&x, &trips, 14)?])
    }

    /// `levels` of a loop around a branch. Only the outermost two loops can take a second trip.
    fn nest_in_loops(&mut self, x: &Tensor, trips: &Tensor, levels: usize) -> Option<Tensor> {
        if levels == 0 {
            return self.add("add", &[x, trips], "");
        }
        let open = |outer: &mut Self, counts_trips: bool| {
            let mut inner = outer.nested();
            let trip = counts_trips.then(|| inner.parameter(I32, &[]));
            let (x, trips) = (inner.parameter(I32, &x.dims), inner.parameter(I32, &[]));
            (inner, trip, x, trips)
        };
        let (mut test, trip, _, bound) = open(self, true);
        let [least, most] =
            [1, if self.depth < 4 { 2 } else { 1 }].map(|n| test.given(I32, &[], &[n]));
        let bound = test.add("min", &[&bound, &most], "")?;
        let bound = test.add("max", &[&bound, &least], "")?;
        let holds = test.add("lt", &[&trip?, &bound], "")?;

        let (mut body, trip, carried, passed) = open(self, true);
        let (mut deeper, _, inner, inner_trips) = open(&mut body, false);
        let result = deeper.nest_in_loops(&inner, &inner_trips, levels - 1)?;
        let (mut other, _, inner, _) = open(&mut body, false);
        let negated = other.add("neg", &[&inner], "")?;
        let branches = deeper.finish(&[result]) + &other.finish(&[negated]);
        let next = body.add("case", &[&trip?, &carried, &passed], &branches)?;
        let graphs = test.finish(&[holds]) + &body.finish(&[next]);
        self.add("loop", &[x, trips], &format!("limit=100 carried=1 {graphs}"))
    }
}
