//! Types, as the file declares them.

use super::Cursor;
use crate::{
    Result,
    ir::{ElementType, Shape, Type},
    limits,
};

#[derive(Clone)]
pub(crate) struct Declared<'a> {
    /// The type, or the name of what the IR lacks for it: `bf16`, `tuple`.
    pub ty: Result<Type, &'a str>,
    /// Whether `ty` has a last axis that the file does not show, for the two parts of each number.
    pub is_complex: bool,
}

impl Declared<'_> {
    /// The type of one element.
    pub fn scalar(&self) -> Self {
        let dims = if self.is_complex { &[2][..] } else { &[] };
        Self { ty: self.ty.clone().map(|ty| Type::new(ty.element, dims)), ..*self }
    }
}

impl<'a> Cursor<'a> {
    pub fn declared(&mut self) -> Result<Declared<'a>> {
        self.eat("!");
        let (start, kind) = (self.clone(), self.word("a type")?);
        let inside = match self.peek() {
            b'<' => self.skip_group()?,
            _ => "",
        };
        if kind != "tensor" {
            return Ok(Declared { ty: Err(kind), is_complex: false });
        }
        let (mut shape, element) = shape(inside).map_err(|cause| start.malformed(cause))?;
        // What follows the element type are bounds or a layout, and neither changes a value.
        let part = element.strip_prefix("complex<").filter(|part| part.starts_with(['f', 'b']));
        let name = part.unwrap_or(element).split([',', '<', '>']).next().unwrap_or_default().trim();
        if let Some((_, dims)) = part.zip(shape.known()) {
            shape = Shape::ranked([dims, vec![Some(2)]].concat());
        }
        let ty = element_type(name).map(|element| Type { element, shape });
        if let Some(ty) = &ty {
            ty.check_size().map_err(|error| error.at(start.place()))?;
        }
        Ok(Declared { ty: ty.ok_or(name), is_complex: part.is_some() })
    }

    /// All the types of `(a, b) -> (c, d)`, `a -> b` or `a, b`, in order.
    pub fn signature(&mut self) -> Result<Vec<Declared<'a>>> {
        let mut types = self.type_group()?;
        while self.eat(",") {
            types.push(self.declared()?);
        }
        if self.eat("->") {
            types.extend(self.type_group()?);
        }
        Ok(types)
    }

    fn type_group(&mut self) -> Result<Vec<Declared<'a>>> {
        match self.peek() {
            b'(' => self.list(["(", ")"], Self::declared),
            _ => Ok(vec![self.declared()?]),
        }
    }
}

/// Splits `2x?xf32` into its dimensions and the rest.
fn shape(text: &str) -> Result<(Shape, &str), String> {
    const NO_NUMBER: &str = "a dimension of this type is no whole number";
    let (mut dims, mut rest) = (Vec::new(), text.trim_start());
    if let Some(element) = rest.strip_prefix("*x") {
        return Ok((Shape::Unranked, element));
    }
    while let [b'0'..=b'9' | b'?' | b'-', ..] = rest.as_bytes() {
        if dims.len() == limits::RANK {
            return Err(format!(
                "this type has too many dimensions: the limit is {}",
                limits::RANK
            ));
        }
        let (size, tail) = rest.split_once('x').ok_or(NO_NUMBER)?;
        dims.push(match size.trim() {
            "?" => None,
            size => Some(size.parse().map_err(|_| NO_NUMBER)?),
        });
        rest = tail.trim_start();
    }
    Ok((Shape::ranked(dims), rest))
}

fn element_type(name: &str) -> Option<ElementType> {
    match name {
        "i1" => Some(ElementType::Bool),
        "index" => Some(ElementType::I64),
        _ => match name.strip_prefix("ui") {
            Some(bits) => ElementType::from_name(&format!("u{bits}")),
            None => ElementType::from_name(name.strip_prefix('s').unwrap_or(name)),
        },
    }
}
