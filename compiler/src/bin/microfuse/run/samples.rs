//! How the samples of a batch lie in an array.

use std::path::Path;

use anyhow::{Context, Result, bail};
use microfuse_compiler::{Constant, Port};

use super::npy::{Array, is_float};

/// For a tensor of shape `[1, 3]`: `[1, 3]`, `[n, 1, 3]`, `[n, 3]` or `[3]`.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Single,
    Stacked(usize),
    Batched(usize),
    Unbatched,
}

impl Layout {
    pub fn of(array: &[usize], tensor: &[usize]) -> Option<Self> {
        let count = array.first().copied().unwrap_or(0);
        let layouts = [Self::Single, Self::Stacked(count), Self::Batched(count), Self::Unbatched];
        layouts.into_iter().find(|layout| layout.dims(tensor) == array)
    }

    pub fn count(self) -> usize {
        match self {
            Self::Single | Self::Unbatched => 1,
            Self::Stacked(count) | Self::Batched(count) => count,
        }
    }

    /// The layout for these samples and `more`, with the same axes where it can.
    fn extended(self, more: usize) -> Self {
        match self {
            Self::Single | Self::Stacked(_) => Self::Stacked(self.count() + more),
            Self::Unbatched | Self::Batched(_) => Self::Batched(self.count() + more),
        }
    }

    /// The shape of the array that holds every sample of a tensor.
    pub fn dims(self, tensor: &[usize]) -> Vec<usize> {
        match (self, tensor) {
            (Self::Unbatched, [1, rest @ ..]) => rest.to_vec(),
            (Self::Single | Self::Unbatched, _) => tensor.to_vec(),
            (Self::Batched(count), [1, rest @ ..]) => [&[count], rest].concat(),
            _ => [&[self.count()], tensor].concat(),
        }
    }

    /// Appends one sample of each tensor to its array, which the first sample starts.
    pub fn append<'a>(self, arrays: &mut Vec<Array>, tensors: impl Iterator<Item = &'a Constant>) {
        for (number, tensor) in tensors.enumerate() {
            if number == arrays.len() {
                arrays.push(Array {
                    element: tensor.element(),
                    dims: self.dims(tensor.dims()),
                    bytes: Vec::new(),
                });
            }
            arrays[number].bytes.extend_from_slice(tensor.bytes());
        }
    }
}

/// A file of samples for one input or output of the model.
pub struct Samples {
    pub array: Array,
    pub layout: Layout,
    dims: Vec<usize>,
}

impl Samples {
    /// The samples of every array in the file, in order.
    pub fn read(path: &Path, port: &Port) -> Result<Self> {
        let mut arrays = Array::read_all(path)?;
        let mut all = Self::of(arrays.remove(0), port)?;
        for (array, number) in arrays.into_iter().zip(1..) {
            let more = Self::of(array, port).with_context(|| format!("array {number}"))?;
            all.layout = all.layout.extended(more.layout.count());
            all.array.dims = all.layout.dims(&all.dims);
            all.array.bytes.extend(more.array.bytes);
        }
        Ok(all)
    }

    fn of(array: Array, port: &Port) -> Result<Self> {
        let dims = port.ty.dims().unwrap_or_default().to_vec();
        let Some(layout) = Layout::of(&array.dims, &dims).filter(|layout| layout.count() > 0)
        else {
            bail!(
                "its shape is {:?}, but {:?} is {}\nhelp: save that shape, or one more axis in front for the samples",
                array.dims,
                port.name,
                port.ty
            );
        };
        if is_float(array.element) && !is_float(port.ty.element()) {
            let cure = match port.quantization {
                Some(_) => "pass --predict, to work in real numbers",
                None => "save integers",
            };
            bail!("it holds {}, but {:?} is {}\nhelp: {cure}", array.element, port.name, port.ty);
        }
        // These may be quantised steps, which would be taken for real numbers without a word.
        if array.element.size() <= 2 && is_float(port.ty.element()) {
            bail!(
                "it holds {}, but {:?} is {}\nhelp: save it as float32",
                array.element,
                port.name,
                port.ty
            );
        }
        Ok(Self { array: array.convert(port.ty.element())?, layout, dims })
    }

    pub fn get(&self, sample: usize) -> Result<Constant> {
        let size = self.array.bytes.len() / self.layout.count();
        Ok(Constant::from_bytes(
            self.array.element,
            &self.dims,
            &self.array.bytes[sample * size..][..size],
        )?)
    }
}
