//! Einstein summation, as a chain of dot products from left to right.

use super::prelude::*;
use crate::list::{IntoList, MapEach};

/// Characters in an equation. Labels are compared each with each.
const LONGEST_EQUATION: usize = 256;

/// A letter's code; or, below every letter, an axis under `...` counted from the end.
type Label = i32;

struct Term {
    value: Value,
    labels: Vec<Label>,
}

pub(crate) fn einsum(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let equation = c.text("equation", "")?;
    ensure!(
        equation.len() <= LONGEST_EQUATION,
        "its equation is over the limit of {LONGEST_EQUATION} characters"
    );
    let equation = equation.replace(' ', "");
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let (spellings, inputs): (Vec<_>, _) = (left.split(',').into_list(), c.inputs_from(0)?);
    ensure!(spellings.len() == inputs.len(), "{equation:?} does not have {} terms", inputs.len());
    let mut terms = Vec::new();
    for (spelling, value) in spellings.into_iter().zip(inputs) {
        let labels =
            labels(spelling, g.rank(value).saturating_sub(spelling.replace("...", "").len()))?;
        ensure!(labels.len() == g.rank(value), "{spelling:?} does not describe {}", g.ty(value));
        terms.push(Term { value, labels });
    }
    let all: Vec<_> = terms.iter().flat_map(|term| term.labels.clone()).into_list();
    let output = match right {
        Some(right) => labels(right, all.iter().fold(0, |most, &label| most.max(-label)) as usize)?,
        None => implicit_output(&all),
    };
    let mut product = terms.remove(0).without_repeats(g)?;
    while !terms.is_empty() {
        let next = terms.remove(0).without_repeats(g)?;
        let later = terms.iter().flat_map(|term| &term.labels).chain(&output);
        product = product.times(g, next, &later.copied().into_list::<Vec<_>>())?;
    }
    let product = product.summed_to(g, &output)?;
    let order: Option<Vec<_>> = output.iter().map(|&label| product.axis(label)).into_list();
    g.transpose(
        product.value,
        &order.ok_or_else(|| error!("the output of {equation:?} has an unknown letter"))?,
    )
}

/// The labels in `spelling`, where `...` stands for `hidden` axes.
fn labels(spelling: &str, hidden: usize) -> Result<Vec<Label>> {
    let (before, after, hidden) = spelling
        .split_once("...")
        .map_or((spelling, "", 0), |(before, after)| (before, after, hidden));
    ensure!(
        before.bytes().chain(after.bytes()).all(|letter| letter.is_ascii_alphabetic()),
        "{spelling:?} is not a term of an equation"
    );
    Ok(before
        .bytes()
        .map(Label::from)
        .chain(-(hidden as Label)..0)
        .chain(after.bytes().map(Label::from))
        .into_list())
}

/// The hidden axes, then the letters that occur once, in order.
fn implicit_output(all: &[Label]) -> Vec<Label> {
    let is_kept =
        |label: &Label| *label < 0 || all.iter().filter(|&other| other == label).count() == 1;
    let mut kept: Vec<_> = all.iter().copied().filter(is_kept).into_list();
    kept.sort_unstable();
    kept.dedup();
    kept
}

impl Term {
    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&each| each == label)
    }

    /// Takes the diagonal wherever a label occurs twice.
    fn without_repeats(mut self, g: &mut Graph) -> Result<Self> {
        for axis in (0..self.labels.len()).rev() {
            let Some(first) = self.axis(self.labels[axis]).filter(|&first| first != axis) else {
                continue;
            };
            let mut dims = g.dims(self.value).to_vec();
            ensure!(
                dims[first] == dims[axis],
                "axes {first} and {axis} of {} have one letter",
                g.ty(self.value)
            );
            dims[axis] = 1;
            let positions = g.iota(I32, &dims, first)?;
            let diagonal = g.gather_elements(self.value, positions, axis)?;
            self.value = g.remove_unit_dims(diagonal, &[axis])?;
            self.labels.remove(axis);
        }
        Ok(self)
    }

    /// Sums over every label that is not `kept`.
    fn summed_to(mut self, g: &mut Graph, kept: &[Label]) -> Result<Self> {
        let axes: Vec<_> =
            (0..self.labels.len()).filter(|&axis| !kept.contains(&self.labels[axis])).into_list();
        if !axes.is_empty() {
            self.value = g.reduce(Add, self.value, &axes)?;
            self.labels.retain(|label| kept.contains(label));
        }
        Ok(self)
    }

    /// The product with `other`, summed over the labels that are not needed `later`.
    fn times(self, g: &mut Graph, other: Self, later: &[Label]) -> Result<Self> {
        let a = self.summed_to(g, &[later, &other.labels].concat())?;
        let b = other.summed_to(g, &[later, &a.labels].concat())?;
        let mut dims = [&a, &b].map_each(|term| g.dims(term.value).to_vec());
        let mut axes = DotAxes::default();
        for (left, label) in a.labels.iter().enumerate() {
            let Some(right) = b.axis(*label) else {
                continue;
            };
            let size = if dims[0][left] == 1 { dims[1][right] } else { dims[0][left] };
            (dims[0][left], dims[1][right]) = (size, size);
            let pairs = if later.contains(label) { &mut axes.batch } else { &mut axes.contracting };
            pairs[0].push(left);
            pairs[1].push(right);
        }
        let mut labels: Vec<_> = axes.batch[0].iter().map(|&axis| a.labels[axis]).into_list();
        for (side, term) in [&a, &b].into_iter().enumerate() {
            labels.extend(
                axes.free(side, term.labels.len()).into_iter().map(|axis| term.labels[axis]),
            );
        }
        let (a, b) = (g.broadcast(a.value, &dims[0])?, g.broadcast(b.value, &dims[1])?);
        Ok(Self { value: g.dot(a, b, axes)?, labels })
    }
}
