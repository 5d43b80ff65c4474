//! Where a loop nest makes the optimiser forget what it knows, so that the stack has a bound.
//!
//! LLVM unrolls short loops, loop within loop, works out every index of the result ahead of the
//! loop around it, and keeps them all on the stack. A *fence* hides the arena and the counters, so
//! no index or element crosses it. It costs cycles, so one stands only where many could.

use std::collections::BTreeSet;

use crate::lower::nest::{Counter, Expression, Source, Statement, unrolls, visit};

/// The most indices of unrolled loops that may be worked out ahead, at a word each.
const MOST_UNROLLED: usize = 96;

/// The most indices between two fences outside inner loops. The element at each may wait too.
const MOST_IN_A_ROW: usize = 40;

/// `statements` in stretches, each with whether a fence stands before it. `within` is the counter
/// of the nearest loop around them.
pub(super) fn stretches(within: Counter, statements: &[Statement]) -> Vec<(bool, &[Statement])> {
    let (mut stretches, mut start, mut is_fenced) = (Vec::new(), 0, false);
    let (mut in_a_row, mut unrolled) = (0, 0);
    for (position, statement) in statements.iter().enumerate() {
        let more = indices_outside_loops(statement);
        in_a_row += more;
        if let Statement::For { counter, .. } = statement {
            let is_outer = |other: Counter| other < *counter && other != within;
            unrolled += Unrolled::of(statement, &is_outer).indices;
        }
        if (more > 0 && in_a_row > MOST_IN_A_ROW) || unrolled > MOST_UNROLLED {
            stretches.push((is_fenced, &statements[start..position]));
            (start, is_fenced, in_a_row, unrolled) = (position, true, more, 0);
        }
    }
    stretches.push((is_fenced, &statements[start..]));
    stretches
}

fn indices_outside_loops(statement: &Statement) -> usize {
    let inside = match statement {
        Statement::If { body, .. } => body.iter().map(indices_outside_loops).sum(),
        _ => 0,
    };
    statement.indices().len() + inside
}

/// A statement, once every loop in it that could be unrolled has been.
#[derive(Default)]
struct Unrolled {
    /// The fewest operations that LLVM could count in it.
    operations: usize,
    /// Those that use an outer counter. A loop that stays has fences of its own for them.
    indices: usize,
}

impl Unrolled {
    fn of(statement: &Statement, is_outer: &impl Fn(Counter) -> bool) -> Self {
        let all = |body: &[Statement]| {
            let parts = body.iter().map(|statement| Self::of(statement, is_outer));
            parts.fold(Self::default(), |sum, part| Self {
                operations: sum.operations + part.operations,
                indices: sum.indices + part.indices,
            })
        };
        let indices = statement.indices().iter();
        let indices = indices.filter(|index| index.terms.iter().any(|it| is_outer(it.0))).count();
        match statement {
            Statement::For { count, body, .. } => match all(body) {
                trip if unrolls::at_most(*count, trip.operations) => Self {
                    operations: count * trip.operations.max(1),
                    indices: count * trip.indices,
                },
                trip => Self { indices: 0, ..trip },
            },
            // Its test may fail for most copies, which then vanish.
            Statement::If { body, .. } => {
                Self { operations: 0, indices: indices + all(body).indices }
            }
            Statement::Let {
                value: Expression::Load(Source::Read(_) | Source::Output, _), ..
            }
            | Statement::Let { value: Expression::Apply(..), .. }
            | Statement::Store(..) => Self { operations: 1, indices },
            _ => Self { operations: 0, indices },
        }
    }
}

/// The counters that `statements` use and do not define.
pub(super) fn outer_counters(statements: &[Statement]) -> BTreeSet<Counter> {
    let (mut used, mut defined) = (BTreeSet::new(), BTreeSet::new());
    visit(statements, &mut |statement| {
        let terms = statement.indices().iter().flat_map(|index| &index.terms);
        used.extend(terms.map(|term| term.0));
        if let Statement::For { counter, .. } | Statement::Derive(counter, _) = statement {
            defined.insert(*counter);
        }
    });
    &used - &defined
}
