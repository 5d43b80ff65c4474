//! MLIR text as a tree of operations, alike for the pretty and the generic syntax.
//!
//! The parser knows the grammar of only a few operations. The others are read as a run of operands
//! and attributes, so that an unknown one still parses, and can be reported with the rest.

mod attribute;
mod cursor;
mod operation;
mod types;

use std::collections::{HashMap, HashSet};

pub(super) use attribute::{Attribute, Attributes};
pub(super) use cursor::{Cursor, Position};
pub(super) use types::Declared;

use crate::{Result, import::extent::Bulk};

/// The functions of a file, and what they refer to outside themselves.
#[derive(Default)]
pub(super) struct Module<'a> {
    pub functions: HashMap<&'a str, Function<'a>>,
    /// The name that each alias such as `#loc1` gives a location, if that is all it does.
    pub locations: HashMap<&'a str, &'a str>,
    /// The data of each `dense_resource`, in hexadecimal.
    pub resources: HashMap<&'a str, &'a str>,
}

pub(super) struct Function<'a> {
    pub place: Position,
    pub is_public: bool,
    pub body: Region<'a>,
    /// What JAX calls each result: `result['mean']`.
    pub result_names: Vec<Option<&'a str>>,
    pub bulk: Bulk,
}

pub(super) struct Operation<'a> {
    /// With its dialect: `stablehlo.add`.
    pub name: &'a str,
    pub place: Position,
    /// How many operations come before it in the file.
    pub index: usize,
    /// Each name, and how many results it stands for.
    pub results: Vec<(&'a str, usize)>,
    pub operands: Vec<Use<'a>>,
    pub attributes: Attributes<'a>,
    pub regions: Vec<Region<'a>>,
    /// The types that end the operation. The last of them are those of its results.
    pub types: Vec<Declared<'a>>,
}

/// `%name#number`
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Use<'a> {
    pub name: &'a str,
    pub number: usize,
}

pub(super) struct Argument<'a> {
    pub name: &'a str,
    pub ty: Declared<'a>,
    /// The name or the alias in its `loc(..)`, where `jax.export` puts the Python parameter's name.
    pub location: Option<&'a str>,
}

/// One block.
#[derive(Default)]
pub(super) struct Region<'a> {
    pub arguments: Vec<Argument<'a>>,
    pub operations: Vec<Operation<'a>>,
    /// The operation that returns.
    pub exit: Option<Operation<'a>>,
    /// The values that it reads from the regions around it.
    pub captures: Vec<Use<'a>>,
}

impl<'a> Region<'a> {
    fn new(
        arguments: Vec<Argument<'a>>,
        operations: Vec<Operation<'a>>,
        exit: Option<Operation<'a>>,
    ) -> Self {
        let mut defined: HashSet<_> = arguments.iter().map(|argument| argument.name).collect();
        let (mut captures, mut seen) = (Vec::new(), HashSet::new());
        let mut note = |uses: &[Use<'a>], defined: &HashSet<_>| {
            let is_new = |used: &&Use<'a>| !defined.contains(used.name) && seen.insert(**used);
            captures.extend(uses.iter().filter(is_new));
        };
        for operation in operations.iter().chain(&exit) {
            note(&operation.operands, &defined);
            for region in &operation.regions {
                note(&region.captures, &defined);
            }
            defined.extend(operation.results.iter().map(|&(name, _)| name));
        }
        Self { arguments, operations, exit, captures }
    }

    pub fn returned(&self) -> &[Use<'a>] {
        self.exit.as_ref().map_or(&[], |exit| &exit.operands)
    }
}

impl<'a> Operation<'a> {
    fn new(name: &'a str, place: Position, index: usize) -> Self {
        Self {
            name,
            place,
            index,
            results: Vec::new(),
            operands: Vec::new(),
            attributes: Attributes::default(),
            regions: Vec::new(),
            types: Vec::new(),
        }
    }

    pub fn result_count(&self) -> usize {
        let counts = self.results.iter().map(|&(_, count)| count);
        counts.fold(0, usize::saturating_add)
    }

    pub fn result_types(&self) -> &[Declared<'a>] {
        &self.types[self.types.len().saturating_sub(self.result_count())..]
    }

    pub fn has_complex(&self) -> bool {
        self.types.iter().any(|declared| declared.is_complex)
    }

    /// An operand whose type is not listed has the last one's.
    pub fn takes_complex(&self, operand: usize) -> bool {
        self.types.get(operand).map_or(self.gives_complex(), |declared| declared.is_complex)
    }

    /// Whether the last result is complex.
    pub fn gives_complex(&self) -> bool {
        self.types.last().is_some_and(|declared| declared.is_complex)
    }

    /// The function that this operation stands for, if it is a call.
    pub fn callee(&self) -> Option<&'a str> {
        let names = match self.name {
            "func.call" => ["callee", ""],
            "stablehlo.composite" => ["decomposition"; 2],
            _ => return None,
        };
        self.attributes.get(&names)?.word()
    }
}

/// Reads a whole file.
pub(super) fn parse(text: &str) -> Result<Module<'_>> {
    operation::Parser::new(text).file()
}
