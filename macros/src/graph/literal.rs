//! Numbers, and arrays of them, before they have an element type.

use std::rc::Rc;

use microfuse_compiler::{Binary, Constant, ElementType};
use quote::ToTokens;

use super::term::{At, error};

#[derive(Clone, Copy)]
pub(super) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Int(x) => x as f64,
            Self::Float(x) => x,
        }
    }

    /// Nothing for an operator that has to wait for a type; an error for a result that misleads.
    fn apply(self, op: Binary, other: Self) -> Option<Result<Self, &'static str>> {
        let (Self::Int(a), Self::Int(b)) = (self, other) else {
            let (a, b) = (self.float(), other.float());
            return Some(Ok(Self::Float(match op {
                Binary::Add => a + b,
                Binary::Sub => a - b,
                Binary::Mul => a * b,
                Binary::Div => a / b,
                _ => return None,
            })));
        };
        let result = match op {
            Binary::Add => a.checked_add(b),
            Binary::Sub => a.checked_sub(b),
            Binary::Mul => a.checked_mul(b),
            // Integers adapt to float tensors, where `1 / 2` would silently be 0.
            Binary::Div if a.checked_rem(b).is_some_and(|rest| rest != 0) => {
                return Some(Err(
                    "this division of integers has a remainder; write floats, or the quotient",
                ));
            }
            Binary::Div => a.checked_div(b),
            Binary::Rem => a.checked_rem(b),
            Binary::Shl => u32::try_from(b).ok().and_then(|b| a.checked_mul(2i128.checked_pow(b)?)),
            _ => return None,
        };
        Some(result.map(Self::Int).ok_or("this overflows, or divides by zero"))
    }
}

/// In row-major order.
#[derive(Clone)]
pub(super) struct Literal {
    pub dims: Vec<usize>,
    /// Shared, as each mention of a name copies its term.
    pub numbers: Rc<[Number]>,
}

impl Literal {
    pub fn scalar(number: Number) -> Self {
        Self { dims: Vec::new(), numbers: [number].into() }
    }

    pub fn vector(sizes: &[usize]) -> Self {
        let numbers = sizes.iter().map(|&size| Number::Int(size as i128)).collect();
        Self { dims: vec![sizes.len()], numbers }
    }

    /// The elements of a tensor of `f64`.
    pub fn of_floats(table: &Constant) -> microfuse_compiler::Result<Self> {
        let numbers = table.to_vec()?.into_iter().map(Number::Float).collect();
        Ok(Self { dims: table.dims().to_vec(), numbers })
    }

    /// `rows` along a new first axis, if they have one shape.
    pub fn stack(rows: &[&Self]) -> Option<Self> {
        let inner = rows.first().map_or(&[][..], |row| &row.dims);
        rows.iter().all(|row| row.dims == inner).then(|| Self {
            dims: [&[rows.len()], inner].concat(),
            numbers: rows.iter().flat_map(|row| row.numbers.iter()).copied().collect(),
        })
    }

    /// Entry `index` along the first axis, if there is one.
    pub fn row(&self, index: usize) -> Option<Self> {
        let (&count, dims) = self.dims.split_first().filter(|(count, _)| index < **count)?;
        let length = self.numbers.len() / count;
        Some(Self { dims: dims.to_vec(), numbers: self.numbers[index * length..][..length].into() })
    }

    pub fn is_float(&self) -> bool {
        self.numbers.iter().any(|number| matches!(number, Number::Float(_)))
    }

    /// `self op other`, still without a type, if that is plain arithmetic on matching shapes.
    pub fn fold(&self, op: Binary, other: &Self) -> Option<Result<Self, &'static str>> {
        let orders = [(self, other), (other, self)];
        let (long, _) =
            orders.into_iter().find(|(long, short)| long.dims.ends_with(&short.dims))?;
        let pairs = self.numbers.iter().cycle().zip(other.numbers.iter().cycle());
        let results = pairs.take(long.numbers.len()).map(|(a, &b)| a.apply(op, b));
        let numbers: Result<_, _> = results.collect::<Option<_>>()?;
        Some(numbers.map(|numbers| Self { dims: long.dims.clone(), numbers }))
    }

    pub fn constant(&self, element: ElementType, place: &dyn ToTokens) -> syn::Result<Constant> {
        if self.is_float() && !matches!(element, ElementType::F32 | ElementType::F64) {
            return Err(error(
                place,
                format!(
                    "expected {element}, but this is a float; convert the tensor with `as f32`"
                ),
            ));
        }
        let mut bytes = Vec::new();
        for &number in self.numbers.iter() {
            let scalar = match number {
                Number::Int(x) => Constant::from_integer(element, x),
                Number::Float(x) => Constant::from_float(element, x),
            };
            bytes.extend_from_slice(scalar.at(place)?.bytes());
        }
        Constant::from_bytes(element, &self.dims, &bytes).at(place)
    }
}
