//! Tensors of known values.

use std::fmt;

use crate::{
    ElementType, Result,
    error::ensure,
    ir::{Scalar, Tensor},
    list::IntoList,
};

/// A tensor of known values, in row-major order. Cloning is cheap, and equality is bitwise.
///
/// It prints as `i8[3] [1, 2, 3]`, with one number if all are the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(pub(super) Tensor);

impl Constant {
    /// Refuses `values` unless there is one for each cell of `dims`.
    pub fn new<T: Element>(dims: &[usize], values: &[T]) -> Result<Self> {
        let scalars = values.iter().map(|value| value.widen().0);
        Tensor::new(T::TYPE, dims, scalars).map(Self)
    }

    /// Takes the elements as little-endian bytes.
    pub fn from_bytes(element: ElementType, dims: &[usize], bytes: &[u8]) -> Result<Self> {
        Tensor::from_bytes(element, dims, bytes).map(Self)
    }

    /// A constant of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self(Tensor::scalar(T::TYPE, value.widen().0))
    }

    /// The least value of a type: `false` for `bool`, and negative infinity for a float.
    pub fn least(element: ElementType) -> Self {
        Self(Tensor::least(element))
    }

    /// The greatest value of a type: `true` for `bool`, and infinity for a float.
    pub fn greatest(element: ElementType) -> Self {
        Self(Tensor::greatest(element))
    }

    /// Zero, or `false`.
    pub fn zero(element: ElementType) -> Self {
        Self(Tensor::zero(element))
    }

    /// One, or `true`.
    pub fn one(element: ElementType) -> Self {
        Self(Tensor::one(element))
    }

    /// A scalar of any number type. Refuses `bool`, and a value out of the type's range.
    /// A float takes its nearest value.
    pub fn from_integer(element: ElementType, value: i128) -> Result<Self> {
        Tensor::from_integer(element, value).map(Self)
    }

    /// The nearest scalar of a float type. Refuses other types, and a finite value out of range.
    pub fn from_float(element: ElementType, value: f64) -> Result<Self> {
        Tensor::from_float(element, value).map(Self)
    }

    /// The same elements in another shape. Refuses a shape with another number of elements.
    pub fn reshape(&self, dims: &[usize]) -> Result<Self> {
        self.0.reshape(dims).map(Self)
    }

    /// The type of the elements.
    pub fn element(&self) -> ElementType {
        self.0.element()
    }

    /// The dimensions. A scalar has none.
    pub fn dims(&self) -> &[usize] {
        self.0.dims()
    }

    /// The elements as little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// The elements. Refuses any `T` but their own type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        ensure!(T::TYPE == self.element(), "the elements are {}, not {}", self.element(), T::TYPE);
        let narrow = |scalar| T::narrow(sealed::Wide(scalar));
        Ok(self.0.scalars().map(narrow).into_list())
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The Rust types that tensors hold: `bool`, integers of 8 to 64 bits, `f32` and `f64`.
pub trait Element: Copy + sealed::Sealed {
    /// The name of this type at run time.
    const TYPE: ElementType;
}

mod sealed {
    pub struct Wide(pub(super) super::Scalar);

    pub trait Sealed {
        fn widen(self) -> Wide;
        fn narrow(wide: Wide) -> Self;
    }
}

macro_rules! elements {
    ($scalar:ident: $($rust:ty, $variant:ident => $narrow:expr;)*) => {$(
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$variant;
        }

        impl sealed::Sealed for $rust {
            fn widen(self) -> sealed::Wide {
                sealed::Wide(self.into())
            }

            fn narrow(sealed::Wide($scalar): sealed::Wide) -> Self {
                $narrow
            }
        }
    )*};
}

elements! { x:
    bool, Bool => x.int() != 0;
    i8, I8 => x.int() as i8;
    u8, U8 => x.int() as u8;
    i16, I16 => x.int() as i16;
    u16, U16 => x.int() as u16;
    i32, I32 => x.int() as i32;
    u32, U32 => x.int() as u32;
    i64, I64 => x.int() as i64;
    u64, U64 => x.int() as u64;
    f32, F32 => x.float() as f32;
    f64, F64 => x.float();
}
