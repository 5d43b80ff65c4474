//! Appends statements, keeping track of what is already computed and of what is read.

use super::{picks::Pick, *};
use crate::list::IntoList;

/// The most that an index may reach, in elements. Twice that many of the widest elements, which is
/// what a line buffer may span, still fit the `isize` of a 32-bit target.
const MOST_ELEMENTS: usize = (1 << 27) - 1;

/// Loads after which an element is loaded again, rather than kept in a variable for its next use.
const LOADS_REMEMBERED: usize = 16;

/// The statements of one block, and the elements that they have computed.
#[derive(Default)]
struct Level {
    statements: Vec<Statement>,
    /// With each, the count of loads until which it is kept.
    known: HashMap<(Value, Index), (Local, usize)>,
    divisions: HashMap<(Index, usize), (Index, Index)>,
}

/// The elements of one leaf in memory that the nest loads.
struct Reading {
    view: View,
    element: ElementType,
    indices: Vec<Index>,
}

pub(super) struct Scope<'a> {
    pub graph: &'a Graph,
    pub leaves: &'a Leaves,
    /// The least and greatest value of each counter, wherever it is used.
    pub ranges: Vec<[isize; 2]>,
    /// The gathers that have been followed, or `None` if none is to be.
    pub picks: Option<Vec<Pick>>,
    locals: usize,
    loads: usize,
    /// From the outermost to the current one.
    blocks: Vec<Level>,
    readings: Vec<Reading>,
    tables: Vec<Tensor>,
    overflows: bool,
}

impl<'a> Scope<'a> {
    pub fn new(graph: &'a Graph, leaves: &'a Leaves, rows: usize) -> Self {
        Self {
            graph,
            leaves,
            ranges: vec![[0, rows as isize - 1]],
            picks: None,
            locals: 0,
            loads: 0,
            blocks: vec![Level::default()],
            readings: Vec::new(),
            tables: Vec::new(),
            overflows: false,
        }
    }

    /// `index`, unless it is too large. Then the nest is spoilt, and 0 keeps what follows small.
    pub fn checked(&mut self, index: Index) -> Index {
        if index.magnitude(&self.ranges) <= MOST_ELEMENTS {
            return index;
        }
        self.overflows = true;
        Index::default()
    }

    fn block(&mut self) -> &mut Level {
        let innermost = self.blocks.len() - 1;
        &mut self.blocks[innermost]
    }

    pub fn push(&mut self, statement: Statement) {
        self.block().statements.push(statement);
    }

    fn declare(&mut self, mutable: bool, value: Expression) -> Local {
        let local = Local(self.locals);
        self.locals += 1;
        self.push(Statement::Let { local, mutable, value });
        local
    }

    pub fn define(&mut self, value: Expression) -> Local {
        self.declare(false, value)
    }

    /// A local that can be assigned.
    pub fn variable(&mut self, initial: Local) -> Local {
        self.declare(true, Expression::Local(initial))
    }

    pub fn assign(&mut self, variable: Local, value: Local) {
        self.push(Statement::Assign(vec![(variable, value)]));
    }

    pub fn literal(&mut self, value: impl Into<Scalar>, element: ElementType) -> Local {
        self.define(Expression::Literal(value.into().cast(element), element))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Local, b: Local, element: ElementType) -> Local {
        self.define(Expression::Apply(Op::Binary(op), vec![a, b], element))
    }

    pub fn convert(&mut self, x: Local, from: ElementType, to: ElementType) -> Local {
        if from == to { x } else { self.define(Expression::Apply(Op::Convert(to), vec![x], from)) }
    }

    pub fn recall(&self, value: Value, flat: &Index) -> Option<Local> {
        let key = (value, flat.clone());
        let mut known = self.blocks.iter().filter_map(|block| block.known.get(&key));
        known.find(|(_, until)| self.loads <= *until).map(|(local, _)| *local)
    }

    pub fn remember(&mut self, value: Value, flat: Index, local: Local) {
        let is_loaded = self.leaves.contains_key(&value);
        let until = if is_loaded { self.loads + LOADS_REMEMBERED } else { usize::MAX };
        self.block().known.insert((value, flat), (local, until));
    }

    fn counter(&mut self, range: [isize; 2]) -> Counter {
        self.ranges.push(range);
        Counter(self.ranges.len() - 1)
    }

    fn derive(&mut self, how: Derived, range: [isize; 2]) -> Index {
        let counter = self.counter(range);
        self.push(Statement::Derive(counter, how));
        counter.into()
    }

    /// An integer from the data, as an index within `bounds`.
    pub fn clamped(&mut self, value: Local, element: ElementType, bounds: [isize; 2]) -> Index {
        if bounds[0] == bounds[1] {
            bounds[0].into()
        } else {
            self.derive(Derived::Clamped(value, element, bounds), bounds)
        }
    }

    /// The quotient and remainder of `index`, which is within `0..limit` where this block runs.
    pub fn divide(&mut self, index: Index, divisor: usize, limit: usize) -> (Index, Index) {
        if limit <= divisor {
            return (Index::default(), index);
        }
        let key = (index.clone(), divisor);
        let known = || self.blocks.iter().find_map(|block| block.divisions.get(&key).cloned());
        index.divide(divisor as isize, &self.ranges).or_else(known).unwrap_or_else(|| {
            let quotient = self.derive(
                Derived::Quotient(index.clone(), divisor),
                [0, ((limit - 1) / divisor) as isize],
            );
            let remainder =
                self.derive(Derived::Remainder(index, divisor), [0, divisor as isize - 1]);
            self.follow_division(&key.0, divisor as isize, [&quotient, &remainder]);
            self.block().divisions.insert(key, (quotient.clone(), remainder.clone()));
            (quotient, remainder)
        })
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Statement> {
        self.blocks.push(Level::default());
        fill(self);
        self.blocks.pop().unwrap_or_default().statements
    }

    /// Loops over every position in `sizes`, in row-major order.
    pub fn for_each(&mut self, sizes: &[usize], fill: &mut dyn FnMut(&mut Self, &[Index])) {
        self.loop_from(Vec::new(), sizes, fill);
    }

    /// As [`for_each`](Self::for_each), along the axes that `position` does not fix yet.
    pub fn loop_from(
        &mut self,
        mut position: Vec<Index>,
        sizes: &[usize],
        fill: &mut dyn FnMut(&mut Self, &[Index]),
    ) {
        match sizes.get(position.len()) {
            None => fill(self, &position),
            Some(0) => {}
            Some(1) => {
                position.push(Index::default());
                self.loop_from(position, sizes, fill);
            }
            Some(&count) => {
                let counter = self.counter([0, count as isize - 1]);
                position.push(counter.into());
                let body = self.nested(|scope| scope.loop_from(position, sizes, fill));
                self.push(Statement::For { counter, count, body });
            }
        }
    }

    /// Runs `fill` where each index lies within `0..size`, testing only what may fail.
    pub fn when_within(&mut self, indices: &[(Index, usize)], fill: impl FnOnce(&mut Self)) {
        let both_ends = |(index, size): &(Index, usize)| {
            [index.clone(), Index::from(*size as isize - 1) - index.clone()]
        };
        let mut non_negative: Vec<_> = indices.iter().flat_map(both_ends).into_list();
        non_negative.retain(|index| index.bounds(&self.ranges)[0] < 0);
        let is_possible = |index: &Index| index.bounds(&self.ranges)[1] >= 0;
        if non_negative.is_empty() {
            fill(self);
        } else if non_negative.iter().all(is_possible) && indices.iter().all(|(_, size)| *size > 0)
        {
            let body = self.nested(fill);
            self.push(Statement::If { non_negative, body });
        }
    }

    pub fn load(&mut self, leaf: &Leaf, element: ElementType, flat: Index) -> Local {
        let source = match leaf {
            Leaf::Constant(tensor) => {
                let fixed = usize::try_from(flat.constant)
                    .ok()
                    .filter(|&index| flat.terms.is_empty() && index < tensor.count());
                if let Some(value) = fixed.map(|index| tensor.get(index)).or_else(|| tensor.splat())
                {
                    return self.literal(value, element);
                }
                let is_same = |table: &Tensor| table == tensor;
                Source::Table(position_or_push(&mut self.tables, is_same, || tensor.clone()))
            }
            &Leaf::Memory(view) => {
                let is_same =
                    |reading: &Reading| (reading.view, reading.element) == (view, element);
                let number = position_or_push(&mut self.readings, is_same, || Reading {
                    view,
                    element,
                    indices: Vec::new(),
                });
                self.readings[number].indices.push(flat.clone());
                Source::Read(number)
            }
        };
        self.loads += 1;
        self.define(Expression::Load(source, flat))
    }

    /// `stored` is the index of the one store, if the nest writes each element once and in order.
    pub fn finish(mut self, write: Access, element: ElementType, stored: Option<Index>) -> Nest {
        let outputs = write.view.bytes / element.size();
        let access = |reading: &Reading| reading.access(&self, stored.as_ref(), outputs);
        Nest {
            rows: self.ranges[ROW.0][1] as usize + 1,
            reads: self.readings.iter().map(access).into_list(),
            read_elements: self.readings.iter().map(|reading| reading.element).into_list(),
            body: std::mem::take(&mut self.block().statements),
            ranges: self.ranges,
            write,
            element,
            tables: self.tables,
            overflows: self.overflows,
        }
    }
}

impl Reading {
    fn access(&self, scope: &Scope, stored: Option<&Index>, outputs: usize) -> Access {
        let (size, pitch) = (self.element.size() as isize, self.indices[0].factor(ROW));
        let in_step = self.indices.iter().all(|index| Some(index) == stored)
            && self.view.bytes == outputs * size as usize;
        let [pitch, low, high] = if let Some(pace) = scope.pace(self.view, &self.indices) {
            pace
        } else if pitch <= 0 || self.indices.iter().any(|index| index.factor(ROW) != pitch) {
            return Access { in_step, ..Access::whole(self.view) };
        } else {
            let bounds = self.indices.iter().map(|index| index.without(ROW).bounds(&scope.ranges));
            let [low, high] =
                bounds.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
            [pitch, low, high]
        };
        Access {
            view: self.view,
            pitch: (pitch * size) as usize,
            low: low * size,
            high: (high + 1) * size,
            in_step,
        }
    }
}

fn position_or_push<T>(
    items: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    make: impl FnOnce() -> T,
) -> usize {
    items.iter().position(is_it).unwrap_or_else(|| {
        items.push(make());
        items.len() - 1
    })
}
