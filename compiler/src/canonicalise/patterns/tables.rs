//! Any elementwise function of one tensor of bytes is a table of 256 entries.

use std::collections::{BTreeSet, HashMap};

use super::Rewriter;
use crate::{eval, ir::*, list::IntoList};

// Costs are rough cycles an element on a Cortex-M4. Only their order matters.
const LOOKUP_COST: u32 = 3;
/// From here on a table is at least twice as fast.
const WORTH_A_TABLE: u32 = 2 * LOOKUP_COST;
/// A call into the maths library, whose code is itself about as large as a table.
const LIBRARY_COST: u32 = 100;

/// Elements from which the time saved is worth a table's flash, for each byte of an entry.
const ELEMENTS_PER_ENTRY_BYTE: usize = 16;

/// A chain of this cost takes as much flash as a table, however few its elements.
const AS_LARGE_AS_A_TABLE: u32 = 64;

/// Operations in a row after which a chain is given up, since each end of it is tabulated anew.
const MOST_LENGTH: u32 = 128;

/// Operations in a row that are tabulated just to see whether they cancel, as a change of sign does.
const MOST_CANCELLING: u32 = 12;

/// A value that follows, element by element, from `source` and scalar constants.
#[derive(Clone, Copy)]
pub(in crate::canonicalise) struct Chain {
    /// Of `i8` or `u8`.
    source: Value,
    /// Of all its operations.
    cost: u32,
    /// Operations on the longest path from the source.
    length: u32,
    /// The cost of the dearest operation.
    peak: u32,
    /// Bytes in an entry of the widest table that it already has to itself, or 0.
    entry_bytes: usize,
}

impl Chain {
    /// The chain of which the elementwise `node` is the last operation.
    pub fn ending_at(r: &Rewriter, node: &Node) -> Option<Self> {
        let mut chain: Option<Self> = None;
        for &operand in node.operands.iter().filter(|&&x| !r.is_scalar_constant(x)) {
            let theirs = Self::read_through(r, operand)?;
            chain = Some(match chain {
                None => theirs,
                Some(ours) if ours.source != theirs.source => return None,
                Some(ours) => Self {
                    source: ours.source,
                    cost: ours.cost.saturating_add(theirs.cost),
                    length: ours.length.max(theirs.length),
                    peak: ours.peak.max(theirs.peak),
                    entry_bytes: ours.entry_bytes.max(theirs.entry_bytes),
                },
            });
        }
        let mut chain = chain.filter(|chain| chain.length < MOST_LENGTH)?;
        chain.length += 1;
        let cost = cost(&node.op, r.element(node.operands[0]));
        (chain.cost, chain.peak) = (chain.cost.saturating_add(cost), chain.peak.max(cost));
        if let Op::Lookup(table) = &node.op {
            chain.entry_bytes = chain.entry_bytes.max(table.element().size());
        }
        Some(chain)
    }

    /// The chain that a reader of `x` continues. Bytes that others read too start a new one.
    fn read_through(r: &Rewriter, x: Value) -> Option<Self> {
        match r.facts(x).chain {
            Some(chain) if r.has_one_reader(x) => Some(chain),
            _ if matches!(r.element(x), ElementType::I8 | ElementType::U8) => {
                Some(Self { source: x, cost: 0, length: 0, peak: 0, entry_bytes: 0 })
            }
            chain => chain.map(|chain| Self { entry_bytes: 0, ..chain }),
        }
    }

    /// Whether a table is better than this chain, which gives `result`.
    fn is_worth_a_table(self, result: &Type) -> bool {
        let size = result.element.size();
        let is_long = result.count() >= ELEMENTS_PER_ENTRY_BYTE * size;
        match size {
            _ if self.entry_bytes >= size => true,
            1 => self.cost >= AS_LARGE_AS_A_TABLE || (is_long && self.cost >= WORTH_A_TABLE),
            _ => self.peak == LIBRARY_COST && is_long,
        }
    }
}

fn cost(op: &Op, operand: ElementType) -> u32 {
    match (op, op.class()) {
        (Op::Bitcast(_), _) => 0,
        (Op::Lookup(_), _) => LOOKUP_COST,
        (_, Class::Elementwise(Effort::Library)) => LIBRARY_COST,
        (Op::Composite(_), _) => 30,
        (Op::Unary(_), Class::Elementwise(Effort::Moderate)) => 15,
        (_, Class::Elementwise(Effort::Moderate)) => 10,
        (Op::Unary(_), _) => 1,
        _ => 1 + u32::from(operand.is_float()),
    }
}

/// A chain from `i8` or `u8`, through any types → one `lookup`, if that is cheaper; → its source, if
/// it changes nothing. Exact, because the table is the chain's own result for every byte.
pub(super) fn chain_into_table(r: &mut Rewriter, value: Value) -> Option<Value> {
    let chain = r.facts(value).chain?;
    let (source, ty) = (chain.source, r.ty(value).clone());
    let is_one_lookup = matches!(r.op(value), Op::Lookup(_)) && r.operands(value) == [source];
    let is_worth_it = chain.is_worth_a_table(&ty) && !is_one_lookup;
    let may_cancel =
        ty.element == r.element(source) && (2..=MOST_CANCELLING).contains(&chain.length);
    if !is_worth_it && !may_cancel {
        return None;
    }
    let every_byte = Tensor::vector(r.element(source), r.element(source).range());
    let table = tabulate(r, value, source, &every_byte)?;
    match table.splat() {
        _ if table == every_byte => Some(source),
        Some(number) => r.fill(&ty, number),
        None => is_worth_it.then(|| r.emit(Op::Lookup(table), &[source]))?,
    }
}

/// What `value` would be if `source` were `entries`.
fn tabulate(r: &Rewriter, value: Value, source: Value, entries: &Tensor) -> Option<Tensor> {
    let (mut steps, mut pending) = (BTreeSet::new(), vec![value]);
    while let Some(step) = pending.pop() {
        if step != source && steps.insert(step) {
            pending.extend(r.operands(step));
        }
    }
    let mut known = HashMap::from([(source, entries.clone())]);
    for step in steps {
        let node = r.node(step.node);
        let result = match &node.op {
            Op::Lookup(table) if node.operands == [source] => table.clone(),
            op => {
                let operands: Vec<_> = node.operands.iter().map(|x| known[x].clone()).into_list();
                eval::apply(op, &operands, &node.types).ok()?.pop()?
            }
        };
        known.insert(step, result);
    }
    known.remove(&value).filter(|table| table.dims() == [256])
}
