//! What a lowering sees of one operation: its operands, attributes and regions, each checked.
//!
//! An attribute is asked for by all its names, as the pretty and the generic syntax differ.

use std::sync::Arc;

use super::{
    literal,
    lower::{Lowerer, Scope, look_up},
    ops::complex,
    syntax::{Attribute, Operation, Region},
};
use crate::{
    Result,
    error::{bail, ensure, error},
    ir::{Graph, Tensor, Type, Value},
    limits,
    list::IntoList,
};

pub(super) struct OperatorCall<'c, 'm, 'a> {
    pub graph: &'c mut Graph,
    pub operation: &'c Operation<'a>,
    pub operands: Vec<Value>,
    pub scope: &'c Scope<'a>,
    pub lowerer: &'c mut Lowerer<'m, 'a>,
}

impl<'c, 'a> OperatorCall<'c, '_, 'a> {
    pub fn operands<const N: usize>(&self) -> Result<[Value; N]> {
        let count = self.operands.len();
        (self.operands[..].try_into()).map_err(|_| error!("it takes {N} operands, not {count}"))
    }

    pub fn first_operand(&self) -> Result<Value> {
        (self.operands.first().copied()).ok_or_else(|| error!("it needs an operand"))
    }

    /// The declared type of the first result.
    pub fn result_type(&self) -> Result<&'c Type> {
        let first = self.operation.result_types().first();
        (first.and_then(|declared| declared.ty.as_ref().ok()))
            .ok_or_else(|| error!("its result needs a type"))
    }

    /// The dimensions of the result: those in the operand `shape` if there is one, or as declared.
    pub fn result_dims(&self, shape: usize) -> Result<Vec<usize>> {
        let ty = self.result_type()?;
        let dims = match self.operands.get(shape) {
            Some(&shape) => self.and_parts(sizes(&self.known(shape)?)?, 2),
            None if ty.is_static() => ty.dims().to_vec(),
            None => bail!("the size of {ty} is unknown"),
        };
        Type::new(ty.element, dims.clone()).check_size().map(|()| dims)
    }

    /// `list`, which has an entry for each axis, and then `entry` if the result is complex.
    pub fn and_parts(&self, mut list: Vec<usize>, entry: usize) -> Vec<usize> {
        list.extend(self.operation.gives_complex().then_some(entry));
        list
    }

    /// The integers in `value`, which decide a shape.
    pub fn known(&self, value: Value) -> Result<Vec<i64>> {
        check_length(self.graph.ty(value).count())?;
        let tensor = self.lowerer.allowance.known(self.graph, value).ok_or_else(|| {
            let cause = match self.graph.node(value.node).varies {
                true => "depends on the input's values, and all memory is planned at build time",
                false => "is over the limit on work at build time",
            };
            error!("a shape {cause}")
                .help("use a fixed size, and mask the elements that are not wanted")
        })?;
        plausible(tensor.ints())
    }

    pub fn attribute(&self, names: &[&str]) -> Option<&'c Attribute<'a>> {
        self.operation.attributes.get(names)
    }

    pub fn word(&self, names: &[&str]) -> Option<&'a str> {
        self.attribute(names)?.word()
    }

    /// The integers of an attribute, with nested lists flattened. An absent one has none.
    pub fn ints(&self, names: &[&str]) -> Result<Vec<i64>> {
        let ints = self.attribute(names).map_or(Ok(Vec::new()), |x| self.flatten(x));
        ints.map_err(|error| error.at(format_args!("`{}`", names[0])))
    }

    pub fn flatten(&self, attribute: &Attribute) -> Result<Vec<i64>> {
        plausible(match attribute {
            Attribute::Word(flag @ ("true" | "false")) => vec![(*flag == "true").into()],
            Attribute::Word(word) => {
                vec![word.parse().map_err(|_| error!("`{word}` is no integer"))?]
            }
            Attribute::List(items) => {
                check_length(items.len())?;
                let items = items.iter().map(|item| self.flatten(item));
                items.into_list::<Result<Vec<_>>>()?.concat()
            }
            Attribute::Dense { .. } => {
                let (tensor, ty) = literal::tensor(self.lowerer.module, attribute)?;
                check_length(ty.count())?;
                tensor.ints().into_iter().cycle().take(ty.count()).into_list()
            }
            _ => bail!("expected integers"),
        })
    }

    pub fn sizes(&self, names: &[&str]) -> Result<Vec<usize>> {
        sizes(&self.ints(names)?).map_err(|error| error.at(format_args!("`{}`", names[0])))
    }

    /// One number that is not negative, or `default` if the attribute is absent.
    pub fn size(&self, names: &[&str], default: Option<usize>) -> Result<usize> {
        match (&self.sizes(names)?[..], default) {
            (&[size], _) | ([], Some(size)) => Ok(size),
            _ => bail!("`{}` must be one number", names[0]),
        }
    }

    /// Distinct axes of a tensor of this rank.
    pub fn axes(&self, names: &[&str], rank: usize) -> Result<Vec<usize>> {
        let axes = self.sizes(names)?;
        let is_good = |(n, axis): (usize, &usize)| *axis < rank && !axes[..n].contains(axis);
        ensure!(
            axes.iter().enumerate().all(is_good),
            "`{}` must be distinct axes below {rank}, not {axes:?}",
            names[0]
        );
        Ok(axes)
    }

    /// Exactly `count` integers, or as many of `default` if the attribute is absent.
    pub fn each(&self, names: &[&str], count: usize, default: i64) -> Result<Vec<i64>> {
        let ints = match self.attribute(names) {
            Some(_) => self.ints(names)?,
            None => vec![default; count],
        };
        ensure!(
            ints.len() == count,
            "`{}` must have {count} entries, not {}",
            names[0],
            ints.len()
        );
        Ok(ints)
    }

    /// Exactly `count` strides, dilations or sizes of windows, which are 1 unless given.
    pub fn steps(&self, names: &[&str], count: usize) -> Result<Vec<usize>> {
        let steps = self.each(names, count, 1)?;
        ensure!(
            steps.iter().all(|&step| step > 0),
            "`{}` must be positive, not {steps:?}",
            names[0]
        );
        sizes(&steps)
    }

    pub fn regions<const N: usize>(&self) -> Result<&'c [Region<'a>; N]> {
        let regions = &self.operation.regions[..];
        regions.try_into().map_err(|_| error!("it takes {N} regions, not {}", regions.len()))
    }

    /// The values that `region` reads from around it.
    pub fn captured(&self, region: &Region<'a>) -> Result<Vec<Value>> {
        look_up(self.scope, &region.captures)
    }

    /// The contents of `value` if nested graphs should have their own copy, to fold and to pack.
    pub fn as_copied(&self, value: Value) -> Option<Tensor> {
        let ty = self.graph.ty(value);
        match ty.is_scalar() || ty.element.is_integer() && ty.count() <= limits::RANK {
            true => self.lowerer.allowance.known(self.graph, value),
            false => self.graph.as_constant(value).cloned(),
        }
    }

    /// The operation's one region, as a graph on one element of each of `arguments`.
    pub fn scalar_body(&mut self, arguments: &[Value]) -> Result<Arc<Graph>> {
        let [region] = self.regions()?;
        if self.operation.has_complex() {
            return complex::body_on_parts(self);
        }
        let captured = self.captured(region)?;
        let captured: Option<Vec<_>> = captured.iter().map(|&x| self.as_copied(x)).into_list();
        let Some(captured) = captured else {
            bail!("its body reads a value from outside that is not a constant")
        };
        let types = arguments.iter().map(|&x| Type::new(self.graph.element(x), []));
        Graph::function(types, |body, parameters| {
            let captured: Vec<_> = captured.into_iter().map(|x| body.constant(x)).into_list();
            self.lowerer.nested_region(body, region, parameters, &captured)
        })
    }
}

pub(super) fn sizes(ints: &[i64]) -> Result<Vec<usize>> {
    let size = |&int: &i64| usize::try_from(int).map_err(|_| error!("{int} is negative"));
    ints.iter().map(size).into_list()
}

fn check_length(count: usize) -> Result<()> {
    let limit = limits::LISTED;
    ensure!(count <= limit, "a list of {count} sizes or axes is over the limit of {limit}");
    Ok(())
}

/// Bounds what the file says, so that sums and products of two such numbers fit in an `i64`.
fn plausible(ints: Vec<i64>) -> Result<Vec<i64>> {
    check_length(ints.len())?;
    match ints.iter().find(|int| int.unsigned_abs() > limits::TENSOR_BYTES as u64) {
        Some(int) => bail!("{int} is too large for a size or an axis"),
        None => Ok(ints),
    }
}
