//! Elements that take an inner loop to compute.

use super::{scope::Scope, *};
use crate::list::{IntoList, MapEach};

/// A position in a tensor of rank `rank`, put together from positions along groups of its axes.
fn assemble(rank: usize, groups: &[(&[usize], &[Index])]) -> Vec<Index> {
    let mut position = vec![Index::default(); rank];
    for (&axis, index) in groups.iter().flat_map(|(axes, indices)| axes.iter().zip(*indices)) {
        position[axis] = index.clone();
    }
    position
}

/// The input cell under `tap` of window number `position`. It may be padding.
fn cell(axis: &WindowAxis, position: &Index, tap: &Index) -> Index {
    position.clone() * axis.stride as isize + tap.clone() * axis.dilation as isize
        - axis.low as isize
}

impl Scope<'_> {
    pub fn reduction(&mut self, value: Value, position: Vec<Index>) -> Local {
        let (operands, element) = (self.graph.operands(value), self.graph.element(value));
        match self.graph.op(value) {
            Op::Reduce { op, axes } => {
                let total = self.accumulator(*op, element);
                self.for_each_term(operands[0], axes, &position, &mut |scope, term| {
                    let term = scope.at(operands[0], term);
                    scope.accumulate(total, *op, term, element);
                });
                total
            }
            Op::Fold { axes, body } => {
                self.fold(operands, axes, body, &position)[value.result as usize]
            }
            Op::ReduceWindow { op, window } => self.window(operands[0], *op, window, &position),
            Op::Dot(axes) => self.dot(operands, axes, &position),
            Op::Conv(conv) => self.convolution(operands, conv, &position),
            op => unreachable!("{} is never inside a loop nest", op.name()),
        }
    }

    fn accumulator(&mut self, op: BinaryOp, element: ElementType) -> Local {
        let identity = self.literal(op.identity(element).unwrap_or(Scalar::Int(0)), element);
        self.variable(identity)
    }

    fn accumulate(&mut self, total: Local, op: BinaryOp, term: Local, element: ElementType) {
        let next = self.binary(op, total, term, element);
        self.assign(total, next);
    }

    /// Loops over the positions in `x` that reduce along `axes` into `position`.
    fn for_each_term(
        &mut self,
        x: Value,
        axes: &[usize],
        position: &[Index],
        fill: &mut dyn FnMut(&mut Self, Vec<Index>),
    ) {
        let dims = self.graph.dims(x);
        let kept: Vec<_> = (0..dims.len()).filter(|axis| !axes.contains(axis)).into_list();
        let sizes: Vec<_> = axes.iter().map(|&axis| dims[axis]).into_list();
        self.for_each(&sizes, &mut |scope, inner| {
            fill(scope, assemble(dims.len(), &[(&kept, position), (axes, inner)]))
        });
    }

    fn fold(
        &mut self,
        operands: &[Value],
        axes: &[usize],
        body: &Graph,
        position: &[Index],
    ) -> Vec<Local> {
        let (inputs, initial) = operands.split_at(operands.len() / 2);
        let start = |&value| {
            let initial = self.at(value, Vec::new());
            self.variable(initial)
        };
        let totals: Vec<_> = initial.iter().map(start).into_list();
        self.for_each_term(inputs[0], axes, position, &mut |scope, term| {
            let mut arguments = totals.clone();
            arguments.extend(inputs.iter().map(|&input| scope.at(input, term.clone())));
            let next = scope.call(body, &arguments);
            scope.push(Statement::Assign(totals.iter().copied().zip(next).into_list()));
        });
        totals
    }

    /// Inlines a graph from scalars to scalars.
    fn call(&mut self, body: &Graph, arguments: &[Local]) -> Vec<Local> {
        let (live, mut locals) = (body.live_nodes(), HashMap::new());
        for (id, node) in body.nodes().filter(|(id, _)| live[id.index()]) {
            let operands: Vec<_> = node.operands.iter().map(|operand| locals[operand]).into_list();
            let local = match &node.op {
                Op::Parameter { index, .. } => arguments[*index],
                Op::Constant(tensor) => self.literal(tensor.get(0), tensor.element()),
                Op::Map(inner) => self.call(inner, &operands)[0],
                op => self.apply(op, operands, body.element(node.operands[0])),
            };
            locals.insert(id.result(0), local);
        }
        body.results.iter().map(|result| locals[result]).into_list()
    }

    fn window(
        &mut self,
        x: Value,
        op: WindowOp,
        window: &[WindowAxis],
        position: &[Index],
    ) -> Local {
        let (element, dims) = (self.graph.element(x), self.graph.dims(x));
        let (step, wide) = op.step(element);
        let total = self.accumulator(step, wide);
        let count =
            (op == WindowOp::Mean).then(|| self.accumulator(BinaryOp::Add, ElementType::I32));
        let sizes: Vec<_> = window.iter().map(|axis| axis.size).into_list();
        self.for_each(&sizes, &mut |scope, taps| {
            let cells: Vec<_> = (0..dims.len())
                .map(|axis| (cell(&window[axis], &position[axis], &taps[axis]), dims[axis]))
                .into_list();
            scope.when_within(&cells, |scope| {
                let term = scope.at(x, cells.iter().map(|cell| cell.0.clone()).into_list());
                let term = scope.convert(term, element, wide);
                scope.accumulate(total, step, term, wide);
                if let Some(count) = count {
                    let one = scope.literal(1, ElementType::I32);
                    scope.accumulate(count, BinaryOp::Add, one, ElementType::I32);
                }
            });
        });
        let Some(count) = count else { return total };
        let one = self.literal(1, ElementType::I32);
        let count = self.binary(BinaryOp::Max, count, one, ElementType::I32);
        let count = self.convert(count, ElementType::I32, wide);
        let division = if wide.is_float() { BinaryOp::Div } else { BinaryOp::DivRounded };
        let mean = self.binary(division, total, count, wide);
        self.convert(mean, wide, element)
    }

    fn dot(&mut self, operands: &[Value], axes: &DotAxes, position: &[Index]) -> Local {
        let (graph, element) = (self.graph, self.graph.element(operands[0]));
        let free = [0, 1].map_each(|side| axes.free(side, graph.rank(operands[side])));
        let (batch, rest) = position.split_at(axes.batch[0].len());
        let own: [_; 2] = rest.split_at(free[0].len()).into();
        let sizes: Vec<_> =
            axes.contracting[0].iter().map(|&axis| graph.dims(operands[0])[axis]).into_list();
        let total = self.accumulator(BinaryOp::Add, element);
        self.for_each(&sizes, &mut |scope, inner| {
            let [a, b] = [0, 1].map_each(|side| {
                let groups = [
                    (&axes.batch[side][..], batch),
                    (&free[side], own[side]),
                    (&axes.contracting[side], inner),
                ];
                scope.at(operands[side], assemble(graph.rank(operands[side]), &groups))
            });
            let product = scope.binary(BinaryOp::Mul, a, b, element);
            scope.accumulate(total, BinaryOp::Add, product, element);
        });
        total
    }

    fn convolution(&mut self, operands: &[Value], conv: &Conv, position: &[Index]) -> Local {
        let (graph, x, filter) = (self.graph, operands[0], operands[1]);
        let (element, dims, outputs) =
            (graph.element(operands[2]), graph.dims(x), graph.dims(filter)[0]);
        let (group, _) = self.divide(position[3].clone(), outputs / conv.groups, outputs);
        let depth = graph.dims(filter)[3];
        let bias = self.at(operands[2], vec![position[3].clone()]);
        let total = self.variable(bias);
        self.for_each(&graph.dims(filter)[1..3], &mut |scope, taps| {
            let cells = [0, 1].map_each(|axis| {
                (cell(&conv.window[axis], &position[axis + 1], &taps[axis]), dims[axis + 1])
            });
            scope.when_within(&cells, |scope| {
                scope.for_each(&[depth], &mut |scope, channel| {
                    let input_channel = group.clone() * depth as isize + channel[0].clone();
                    let [(row, _), (column, _)] = cells.clone();
                    let input = scope.at(x, vec![position[0].clone(), row, column, input_channel]);
                    let mut input = scope.convert(input, graph.element(x), element);
                    if conv.zero_point != 0 {
                        let zero_point = scope.literal(conv.zero_point, element);
                        input = scope.binary(BinaryOp::Sub, input, zero_point, element);
                    }
                    let weight = scope.at(filter, [&position[3..], taps, channel].concat());
                    let weight = scope.convert(weight, graph.element(filter), element);
                    let product = scope.binary(BinaryOp::Mul, input, weight, element);
                    scope.accumulate(total, BinaryOp::Add, product, element);
                });
            });
        });
        total
    }
}
