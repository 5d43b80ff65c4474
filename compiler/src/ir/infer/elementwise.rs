//! Operations on each element, whose operands broadcast.

use super::nested::scalar_call;
use crate::{
    Result,
    error::{bail, ensure, error},
    fixed_point::Rounding,
    ir::*,
    list::{IntoList, MapEach},
};

pub(super) fn result_type(op: &Op, operands: &[&Type]) -> Result<Type> {
    let elements: Vec<_> = operands.iter().map(|ty| ty.element).into_list();
    let element = result_element(op, &elements)?;
    let shape =
        operands.iter().try_fold(Shape::Static(Vec::new()), |all, ty| all.broadcast(&ty.shape));
    let shape = shape.ok_or_else(|| error!("the shapes do not broadcast to one"))?;
    Ok(Type { element, shape })
}

fn result_element(op: &Op, operands: &[ElementType]) -> Result<ElementType> {
    use ElementType::*;
    Ok(match (op, operands) {
        (Op::Unary(op), &[x]) if op.accepts(x) => x,
        (Op::Binary(_), &[a, b]) | (Op::Select, &[_, a, b]) if a != b => {
            bail!("the element types {a} and {b} differ")
        }
        (Op::Binary(op), &[_, _]) if op.is_comparison() => Bool,
        (Op::Binary(op), &[a, _]) if op.accepts(a) => a,
        (Op::Select, &[Bool, a, _]) => a,
        (Op::Convert(to), [_]) => *to,
        (&Op::Bitcast(to), &[x]) if to.size() == x.size() && to != Bool && x != Bool => to,
        (Op::Lookup(table), [I8 | U8]) if table.dims() == [256] => table.element(),
        (Op::Requantize(spec), &[x, I32, I32]) => {
            let fits = |element| matches!(element, I8 | U8 | I16 | U16 | I32);
            let wide = x == I64 && spec.rounding == Rounding::Wide;
            ensure!((fits(x) || wide) && fits(spec.to), "not defined from {x} to {}", spec.to);
            ensure!(spec.input_shift < 32, "the input shift is over 31");
            let bounds =
                [spec.min, spec.max].map_each(|bound| spec.to.range().contains(&bound.into()));
            ensure!(
                bounds == [true; 2] && spec.min <= spec.max,
                "its bounds are no range of {}",
                spec.to
            );
            spec.to
        }
        (Op::Map(body), [_, ..]) => match scalar_call(body, operands)?[..] {
            [element] => element,
            _ => bail!("its body must have one result"),
        },
        _ => bail!("not defined for these operands"),
    })
}
