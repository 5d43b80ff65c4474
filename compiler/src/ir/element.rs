//! Element types, and single values of them.

use std::{fmt, ops::RangeInclusive};

/// Declares an enum whose variants print, and parse, as the given words.
macro_rules! named_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$doc:meta])* $variant:ident = $word:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $vis enum $name { $($(#[$doc])* $variant,)* }

        #[cfg_attr(not(feature = "text"), allow(dead_code, reason = "words are for the text form"))]
        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            pub(crate) fn from_name(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == word)
            }
        }
    };
}
pub(super) use named_enum;

named_enum! {
    /// The type of a tensor's elements, named as in Rust.
    #[non_exhaustive]
    #[allow(missing_docs)]
    pub enum ElementType {
        Bool = "bool", I8 = "i8", U8 = "u8", I16 = "i16", U16 = "u16", I32 = "i32", U32 = "u32",
        I64 = "i64", U64 = "u64", F32 = "f32", F64 = "f64",
    }
}

impl ElementType {
    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub(crate) fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The values of an integer type, or 0 and 1 for `bool`.
    pub(crate) fn range(self) -> RangeInclusive<i128> {
        match self {
            Self::Bool => 0..=1,
            _ if self.is_signed_integer() => {
                -(1 << (self.bits() - 1))..=(1 << (self.bits() - 1)) - 1
            }
            _ => 0..=(1 << self.bits()) - 1,
        }
    }

    /// The least value; for a float, negative infinity.
    pub(crate) fn least(self) -> Scalar {
        match self.is_float() {
            true => Scalar::Float(f64::NEG_INFINITY),
            false => Scalar::Int(*self.range().start()),
        }
    }

    /// The greatest value; for a float, infinity.
    pub(crate) fn greatest(self) -> Scalar {
        match self.is_float() {
            true => Scalar::Float(f64::INFINITY),
            false => Scalar::Int(*self.range().end()),
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One element, widened without loss. A `bool` is the integer 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Scalar {
    Int(i128),
    Float(f64),
}

impl Scalar {
    /// Converts as Rust's `as` does: integers wrap, floats truncate and saturate, NaN becomes 0.
    /// Anything but zero is `true`.
    pub fn cast(self, to: ElementType) -> Self {
        match (self, to) {
            (_, ElementType::Bool) => Self::Int((self.float() != 0.0).into()),
            (Self::Int(x), ElementType::F32) => Self::Float((x as f32).into()),
            (Self::Float(x), ElementType::F32) => Self::Float((x as f32).into()),
            (_, ElementType::F64) => Self::Float(self.float()),
            (Self::Float(x), _) => {
                Self::Int((x as i128).clamp(*to.range().start(), *to.range().end()))
            }
            (Self::Int(x), _) => {
                let unused = 128 - to.bits();
                Self::Int(match to.is_signed_integer() {
                    true => (x << unused) >> unused,
                    false => ((x << unused) as u128 >> unused) as i128,
                })
            }
        }
    }

    pub fn int(self) -> i128 {
        match self {
            Self::Int(x) => x,
            Self::Float(x) => x as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(x) => x as f64,
            Self::Float(x) => x,
        }
    }

    /// Decodes the `element.size()` little-endian `bytes`.
    pub fn read(element: ElementType, bytes: &[u8]) -> Self {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let word = u64::from_le_bytes(word);
        match element {
            ElementType::F32 => Self::Float(f32::from_bits(word as u32).into()),
            ElementType::F64 => Self::Float(f64::from_bits(word)),
            _ => Self::Int(word.into()).cast(element),
        }
    }

    /// Converts to `element`, and appends its little-endian bytes.
    pub fn write(self, element: ElementType, bytes: &mut Vec<u8>) {
        let word = match self.cast(element) {
            Self::Float(x) if element == ElementType::F32 => (x as f32).to_bits().into(),
            Self::Float(x) => x.to_bits(),
            Self::Int(x) => x as u64,
        };
        bytes.extend_from_slice(&word.to_le_bytes()[..element.size()]);
    }
}

macro_rules! scalar_from {
    ($variant:ident($wide:ty): $($narrow:ty)*) => {$(
        impl From<$narrow> for Scalar {
            fn from(value: $narrow) -> Self {
                Self::$variant(value as $wide)
            }
        }
    )*};
}

scalar_from!(Int(i128): bool i8 u8 i16 u16 i32 u32 i64 u64 usize i128);
scalar_from!(Float(f64): f32 f64);
