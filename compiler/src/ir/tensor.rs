//! Tensors whose values are known.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{ElementType, Scalar, Type};
use crate::{Result, error::ensure, list::IntoList};

/// Little-endian elements in row-major order. Cloning shares them, and equality is bitwise.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Tensor {
    ty: Type,
    bytes: Arc<[u8]>,
}

impl Tensor {
    /// Takes bytes as a model file stores them.
    pub fn from_bytes(element: ElementType, dims: &[usize], bytes: &[u8]) -> Result<Self> {
        let ty = Type::new(element, dims);
        ty.check_size()?;
        ensure!(bytes.len() == ty.bytes(), "{ty} takes {} bytes, not {}", ty.bytes(), bytes.len());
        let bytes = match element {
            ElementType::Bool => bytes.iter().map(|&byte| u8::from(byte != 0)).collect(),
            _ => bytes.into(),
        };
        Ok(Self { ty, bytes })
    }

    /// Converts each of `values` to `element`.
    pub fn new<T: Into<Scalar>>(
        element: ElementType,
        dims: &[usize],
        values: impl IntoIterator<Item = T>,
    ) -> Result<Self> {
        Type::new(element, dims).check_size()?;
        Self::vector(element, values).reshape(dims)
    }

    /// A tensor of rank 1, with each of `values` converted to `element`.
    pub fn vector<T: Into<Scalar>>(
        element: ElementType,
        values: impl IntoIterator<Item = T>,
    ) -> Self {
        let mut values = values.into_iter();
        Self::from_scalars(element, &mut || Some(values.next()?.into()))
    }

    fn from_scalars(element: ElementType, next: &mut dyn FnMut() -> Option<Scalar>) -> Self {
        let mut bytes = Vec::new();
        while let Some(value) = next() {
            value.write(element, &mut bytes);
        }
        Self { ty: Type::new(element, [bytes.len() / element.size()]), bytes: bytes.into() }
    }

    /// A tensor of rank 0, with `value` converted to `element`.
    pub fn scalar(element: ElementType, value: impl Into<Scalar>) -> Self {
        Self { ty: Type::new(element, []), ..Self::vector(element, [value]) }
    }

    /// A tensor with `value`, converted to `element`, everywhere.
    pub fn filled(element: ElementType, dims: &[usize], value: impl Into<Scalar>) -> Result<Self> {
        let ty = Type::new(element, dims);
        ty.check_size()?;
        Ok(Self { bytes: Self::scalar(element, value).bytes.repeat(ty.count()).into(), ty })
    }

    /// The same elements in another shape.
    pub fn reshape(&self, dims: &[usize]) -> Result<Self> {
        let ty = Type::new(self.element(), dims);
        ty.check_size()?;
        ensure!(
            ty.count() == self.count(),
            "cannot reshape the {} elements of {} into the {} of {ty}",
            self.count(),
            self.ty,
            ty.count()
        );
        Ok(Self { ty, bytes: self.bytes.clone() })
    }

    /// The elements at the given flat `indices`, which are in range, as a tensor of shape `dims`.
    pub fn pick(&self, dims: &[usize], indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        let size = self.element().size();
        let mut bytes = Vec::new();
        for index in indices {
            bytes.extend_from_slice(&self.bytes[index * size..(index + 1) * size]);
        }
        Self::from_bytes(self.element(), dims, &bytes)
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub fn element(&self) -> ElementType {
        self.ty.element
    }

    pub fn dims(&self) -> &[usize] {
        self.ty.dims()
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.element().size()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The element at a flat `index`, which is in range.
    pub fn get(&self, index: usize) -> Scalar {
        let size = self.element().size();
        Scalar::read(self.element(), &self.bytes[index * size..(index + 1) * size])
    }

    pub fn scalars(&self) -> impl Iterator<Item = Scalar> + '_ {
        (0..self.count()).map(|index| self.get(index))
    }

    /// Every element as an `i64`; a `u64` keeps its bits.
    pub fn ints(&self) -> Vec<i64> {
        match self.element() {
            // Weights come this way, and this crate runs unoptimised.
            ElementType::I8 => self.bytes.iter().map(|&byte| byte as i8 as i64).into_list(),
            _ => self.scalars().map(|scalar| scalar.int() as i64).into_list(),
        }
    }

    pub fn floats(&self) -> Vec<f64> {
        self.scalars().map(Scalar::float).into_list()
    }

    /// The one value that fills this tensor, if there is one.
    pub fn splat(&self) -> Option<Scalar> {
        let size = self.element().size();
        let rest = self.bytes.get(size..)?;
        (*rest == self.bytes[..rest.len()]).then(|| self.get(0))
    }
}

/// Samples long tensors, so that hashing a graph does not read all its weights.
impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty.hash(state);
        let stride = (self.bytes.len() / 64) | 1;
        state.write(&self.bytes.iter().step_by(stride).copied().into_list::<Vec<_>>());
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let number = |scalar: Scalar| match scalar {
            Scalar::Int(x) => x.to_string(),
            Scalar::Float(x) if self.element() == ElementType::F32 => format!("{:?}", x as f32),
            Scalar::Float(x) => format!("{x:?}"),
        };
        let shown = if self.splat().is_some() { 1 } else { self.count() };
        let numbers: Vec<_> = self.scalars().take(shown).map(number).into_list();
        write!(f, "{} [{}]", self.ty(), numbers.join(", "))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
