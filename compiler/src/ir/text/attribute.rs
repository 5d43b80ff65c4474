//! The values that a composite's attributes can have, as text.

use super::{Lexer, parse, print};
use crate::{Result, error::error, fixed_point::Multiplier, ir::*, list::IntoList};

pub(crate) trait Attribute: Sized {
    fn print(&self) -> String;

    fn parse(lexer: &mut Lexer) -> Result<Self>;
}

macro_rules! attribute {
    ($($($ty:ty),*: |$value:ident| $print:expr, |$lexer:ident| $parse:expr;)*) => {$($(
        impl Attribute for $ty {
            fn print(&self) -> String {
                let $value = self;
                $print
            }

            fn parse($lexer: &mut Lexer) -> Result<Self> {
                $parse
            }
        }
    )*)*};
}

attribute! {
    u8, u32, usize, i32: |number| number.to_string(), |lexer| lexer.number();
    ElementType, Curve, GeluForm, Bin, Ties: |word| word.name().into(), |lexer| lexer.read("a name", Self::from_name);
    bool: |flag| flag.to_string(), |lexer| lexer.read("`true` or `false`", |word| word.parse().ok());
    Real: |real| format!("{:?}", real.get()), |lexer| lexer.number::<f64>().map(Self::new);
    Tensor: |tensor| tensor.to_string(), |lexer| parse::tensor(lexer);
    Multiplier: |it| [it.mantissa, it.shift].print(), |lexer| {
        <[i32; 2]>::parse(lexer).map(|[mantissa, shift]| Self { mantissa, shift })
    };
    Requantize: |spec| format!("[{}]", print::requantize(spec)), |lexer| bracketed(lexer, parse::requantize);
}

fn bracketed<T>(lexer: &mut Lexer, inside: fn(&mut Lexer) -> Result<T>) -> Result<T> {
    lexer.expect("[")?;
    let value = inside(lexer)?;
    lexer.expect("]").map(|()| value)
}

fn list<T: Attribute>(items: &[T]) -> String {
    format!("[{}]", items.iter().map(T::print).into_list::<Vec<_>>().join(","))
}

impl<T: Attribute> Attribute for Vec<T> {
    fn print(&self) -> String {
        list(self)
    }

    fn parse(lexer: &mut Lexer) -> Result<Self> {
        lexer.list(T::parse)
    }
}

impl<T: Attribute, const N: usize> Attribute for [T; N] {
    fn print(&self) -> String {
        list(self)
    }

    fn parse(lexer: &mut Lexer) -> Result<Self> {
        Vec::parse(lexer)?
            .try_into()
            .map_err(|_| lexer.locate(error!("the list needs {N} entries")))
    }
}

impl<A: Attribute, B: Attribute> Attribute for (A, B) {
    fn print(&self) -> String {
        format!("[{},{}]", self.0.print(), self.1.print())
    }

    fn parse(lexer: &mut Lexer) -> Result<Self> {
        bracketed(lexer, |lexer| {
            let first = A::parse(lexer)?;
            lexer.expect(",")?;
            Ok((first, B::parse(lexer)?))
        })
    }
}
