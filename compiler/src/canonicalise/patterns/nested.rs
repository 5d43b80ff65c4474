//! Trims what loops and conditionals take and give.

use std::sync::Arc;

use super::Rewriter;
use crate::{Result, ir::*, list::IntoList};

/// Nodes in an expression of constants that is copied into a nested graph, such as weights with
/// their dequantisation. Left outside, its whole result would be stored in RAM.
const MOST_COPIED_NODES: usize = 12;

/// What becomes of an argument of a nested graph.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Carried,
    Captured,
    /// It is an expression of constants, which the nested graph gets a copy of.
    Copied,
    Unused,
    /// It is `start + step · trip`.
    Counter {
        start: i128,
        step: i128,
    },
}

/// A loop or a conditional, with the role that each argument of its graphs is to have.
pub(super) struct Control {
    pub op: Op,
    /// The index of a `Case`.
    index: Option<Value>,
    pub arguments: Vec<Value>,
    pub roles: Vec<Role>,
}

impl Control {
    pub fn new(op: &Op, operands: &[Value]) -> Option<Self> {
        let (index, arguments, carried) = match op {
            Op::Loop(spec) => (None, operands, spec.carried),
            Op::Case(_) => (Some(operands[0]), &operands[1..], 0),
            _ => return None,
        };
        let mut roles = vec![Role::Captured; arguments.len()];
        roles[..carried].fill(Role::Carried);
        Some(Self { op: op.clone(), index, arguments: arguments.to_vec(), roles })
    }

    pub fn of(r: &Rewriter, value: Value) -> Option<Self> {
        Self::new(r.op(value), r.operands(value))
    }

    pub fn positions(&self, role: Role) -> Vec<usize> {
        let positions = 0..self.roles.len();
        positions.filter(|&at| self.roles[at] == role).into_list()
    }

    /// The positions of the arguments that are still passed, in their new order.
    fn passed(&self) -> Vec<usize> {
        [self.positions(Role::Carried), self.positions(Role::Captured)].concat()
    }

    /// One of the nested graphs, for the new roles, with only the given `results`.
    pub fn adapt(&self, outer: &Graph, old: &Graph, results: &[usize]) -> Option<Arc<Graph>> {
        let (trips, passed) = (usize::from(self.index.is_none()), self.passed());
        let types = (vec![Type::new(ElementType::I32, []); trips].into_iter())
            .chain(passed.iter().map(|&at| outer.ty(self.arguments[at]).clone()));
        let adapted = Graph::function(types, |new, parameters| {
            new.origin = outer.origin.clone();
            let mut arguments = parameters[..trips].to_vec();
            let mut given = vec![None; self.roles.len()];
            for (&at, &parameter) in passed.iter().zip(&parameters[trips..]) {
                given[at] = Some(parameter);
            }
            for (at, &argument) in self.arguments.iter().enumerate() {
                let ty = outer.ty(argument);
                arguments.push(match (given[at], self.roles[at]) {
                    (Some(parameter), _) => parameter,
                    (_, Role::Copied) => copy(outer, argument, new)?,
                    (_, Role::Counter { start, step }) => {
                        let trip = new.convert(parameters[0], ty.element)?;
                        let gone = new.binary_with(BinaryOp::Mul, trip, step)?;
                        let count = new.binary_with(BinaryOp::Add, gone, start)?;
                        new.broadcast(count, ty.dims())?
                    }
                    _ => new.fill(ty.element, ty.dims(), 0)?,
                });
            }
            let all = new.inline(old, &arguments)?;
            Ok(results.iter().map(|&at| all[at]).into_list())
        });
        adapted.ok()
    }

    /// The results of the call with its new roles. Where a loop no longer carries a value, its
    /// initial value stands in.
    pub fn emit(self, r: &mut Rewriter) -> Option<Vec<Value>> {
        let Op::Loop(spec) = &self.op else {
            let count = self.op.subgraphs()[0].results.len();
            return self.emit_case(r, &Vec::from_iter(0..count));
        };
        let carried = self.positions(Role::Carried);
        let adapted = Loop {
            limit: spec.limit,
            carried: carried.len(),
            condition: match &spec.condition {
                Some(condition) => Some(self.adapt(r, condition, &[0])?),
                None => None,
            },
            body: self.adapt(r, &spec.body, &carried)?,
        };
        let mut results = self.arguments[..spec.carried].to_vec();
        let computed = r.emit_all(Op::Loop(adapted), &self.operands())?;
        for (at, result) in carried.into_iter().zip(computed) {
            results[at] = result;
        }
        Some(results)
    }

    fn emit_case(&self, r: &mut Rewriter, results: &[usize]) -> Option<Vec<Value>> {
        let branches = self.op.subgraphs().into_iter();
        let branches = branches.map(|branch| self.adapt(r, branch, results));
        r.emit_all(Op::Case(branches.into_list::<Option<_>>()?), &self.operands())
    }

    fn operands(&self) -> Vec<Value> {
        let passed = self.passed().into_iter().map(|at| self.arguments[at]);
        self.index.into_iter().chain(passed).into_list()
    }

    /// Gives `role` to each captured argument that `matches`, and emits the call if there was one.
    fn release(
        mut self,
        r: &mut Rewriter,
        role: Role,
        matches: impl Fn(&Rewriter, usize, Value) -> bool,
    ) -> Option<Vec<Value>> {
        for at in self.positions(Role::Captured) {
            if matches(r, at, self.arguments[at]) {
                self.roles[at] = role;
            }
        }
        self.roles.contains(&role).then(|| self.emit(r))?
    }
}

fn copy(from: &Graph, value: Value, to: &mut Graph) -> Result<Value> {
    let operands = from.operands(value).iter().map(|&x| copy(from, x, to));
    let operands = operands.into_list::<Result<Vec<_>>>()?;
    Ok(to.add_multiple(from.op(value).clone(), &operands)?[value.result as usize])
}

/// Captured constants move into the nested graphs, where patterns and kernels can see them.
pub(super) fn constant_operands(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    Control::of(r, value)?.release(r, Role::Copied, |r, _, x| {
        let is_moved = !matches!(r.op(x).class(), Class::Control | Class::Reduction | Class::Layer);
        is_moved && r.facts(x).fixed.is_some_and(|fixed| fixed.nodes <= MOST_COPIED_NODES)
    })
}

/// Captured operands that no nested graph reads are dropped.
pub(super) fn unused_operands(r: &mut Rewriter, value: Value) -> Option<Vec<Value>> {
    let call = Control::of(r, value)?;
    let mut is_read = vec![false; call.arguments.len()];
    for graph in call.op.subgraphs() {
        let live = graph.live_nodes();
        for (read, parameter) in is_read.iter_mut().rev().zip(graph.parameters().iter().rev()) {
            *read |= live[parameter.node.index()];
        }
    }
    call.release(r, Role::Unused, |_, at, _| !is_read[at])
}

/// For each operand of a loop, whether its condition or a `wanted` result depends on it.
pub(super) fn needed_operands(spec: &Loop, wanted: impl Iterator<Item = usize>) -> Vec<bool> {
    let parameters = &spec.body.parameters()[1..];
    let mut pending: Vec<_> = wanted.map(|at| parameters[at]).into_list();
    if let Some(condition) = &spec.condition {
        let live = condition.live_nodes();
        let pairs = condition.parameters()[1..].iter().zip(parameters);
        pending.extend(pairs.filter(|(x, _)| live[x.node.index()]).map(|(_, &x)| x));
    }
    let mut seen = vec![false; spec.body.node_count()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut seen[value.node.index()], true) {
            match *spec.body.op(value) {
                Op::Parameter { index: 0, .. } => {}
                Op::Parameter { index, .. } => pending.extend(spec.body.results.get(index - 1)),
                _ => pending.extend(spec.body.operands(value)),
            }
        }
    }
    parameters.iter().map(|x| seen[x.node.index()]).into_list()
}

/// A loop or a conditional without the results that nothing reads, by their counts of `uses`.
/// Arbitrary values of the right type stand in for those.
pub(in crate::canonicalise) fn unread_results(
    r: &mut Rewriter,
    op: &Op,
    operands: &[Value],
    uses: &[u32],
) -> Option<Vec<Value>> {
    let mut call = Control::new(op, operands)?;
    let wanted = (0..uses.len()).filter(|&at| uses[at] > 0);
    if let Op::Loop(spec) = op {
        let needed = needed_operands(spec, wanted);
        for at in (0..spec.carried).filter(|&at| !needed[at]) {
            call.roles[at] = Role::Unused;
        }
        return call.roles.contains(&Role::Unused).then(|| call.emit(r))?;
    }
    let mut computed = call.emit_case(r, &wanted.into_list::<Vec<_>>())?.into_iter();
    let branch = op.subgraphs()[0];
    let result = |(&result, &count): (&Value, &u32)| match count {
        0 => r.fill(branch.ty(result), 0),
        _ => computed.next(),
    };
    branch.results.iter().zip(uses).map(result).into_list()
}
