//! NumPy's files.

use std::{
    fs::{self, File},
    io::BufWriter,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use microfuse_compiler::{Constant, ElementType};
use npyz::{NpyFile, TypeChar, WriterBuilder};

const NO_NPY: &str = "this is no .npy file; write one with `numpy.save`";
const PLAIN_TYPES: &str = "save it as bool, an integer type, float32 or float64";

/// Far more than the header of an array of numbers takes, even with NumPy's most dimensions, 64.
const HEADER_BYTES: usize = 1024;

/// Elements in row-major order, as little-endian bytes. Unlike a tensor, it has no limit on size.
pub struct Array {
    pub element: ElementType,
    pub dims: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// One element, widened without loss. A `bool` is 0 or 1.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

/// Evaluates `$body` with `$T` as the Rust type of `$element`. A `bool` is taken for a byte.
macro_rules! with_type {
    ($element:expr, $T:ident => $body:expr) => {
        with_type!(@ $element, $T, $body, Bool u8, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64)
    };
    (@ $element:expr, $T:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $element {
            $(ElementType::$variant => { type $T = $rust; $body })*
            other => bail!("a .npy file cannot hold {other}"),
        }
    };
}

impl Array {
    /// Every array in a file. `numpy.save` on an open file appends one each time.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let bytes = fs::read(path).context("cannot read the file")?;
        let mut rest = &bytes[..];
        let mut arrays = vec![Self::read(&mut rest)?];
        while !rest.is_empty() {
            let (left, count) = (rest.len(), arrays.len());
            let place = || format!("the {left} bytes after array {} are no array", count - 1);
            arrays.push(Self::read(&mut rest).with_context(place)?);
        }
        Ok(arrays)
    }

    /// Takes one array off the front of `bytes`.
    fn read(bytes: &mut &[u8]) -> Result<Self> {
        check_header(bytes)?;
        let file = NpyFile::new(bytes).context(NO_NPY)?;
        let element = element_type(&file.dtype())?;
        let dims: Vec<_> = file.shape().iter().map(|&size| size as usize).collect();
        let (steps, size) = (file.strides().to_vec(), element.size());
        let stored: std::io::Result<Vec<u8>> = match element {
            ElementType::Bool => file.data::<bool>()?.map(|x| x.map(u8::from)).collect(),
            _ => {
                with_type!(element, T => file.into_vec::<T>().map(|all| all.into_iter().flat_map(T::to_le_bytes).collect()))
            }
        };
        let stored = stored.context("the file is shorter than its shape says")?;
        // `numpy.save` keeps a transposed array in column-major order.
        let source = |mut index: usize| {
            let axes = dims.iter().zip(&steps).rev();
            let offset = |(&dim, &step): (&usize, &u64)| {
                let position = index % dim;
                index /= dim;
                position * step as usize
            };
            &stored[axes.map(offset).sum::<usize>() * size..][..size]
        };
        let bytes = (0..stored.len() / size).flat_map(source).copied().collect();
        Ok(Self { element, dims, bytes })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let shape: Vec<_> = self.dims.iter().map(|&size| size as u64).collect();
        let file = BufWriter::new(File::create(path)?);
        if self.element == ElementType::Bool {
            return save(file, &shape, self.bytes.iter().map(|&byte| byte != 0));
        }
        with_type!(self.element, T => save(file, &shape, self.bytes.as_chunks().0.iter().copied().map(T::from_le_bytes)))
    }

    pub fn numbers(&self) -> Result<Vec<Number>> {
        let is_float = is_float(self.element);
        Ok(with_type!(self.element, T => {
            let elements = self.bytes.as_chunks().0.iter().copied().map(T::from_le_bytes);
            #[allow(clippy::unnecessary_cast, reason = "it is needed for every type but one")]
            elements.map(|x| if is_float { Number::Float(x as f64) } else { Number::Int(x as i128) }).collect()
        }))
    }

    /// The same values as `to`, as NumPy's defaults are wider than most models' types.
    pub fn convert(mut self, to: ElementType) -> Result<Self> {
        if self.element != to {
            let mut bytes = Vec::new();
            for number in self.numbers()? {
                let scalar = match number {
                    Number::Int(x) => Constant::from_integer(to, x)?,
                    Number::Float(x) => Constant::from_float(to, x)?,
                };
                bytes.extend_from_slice(scalar.bytes());
            }
            (self.element, self.bytes) = (to, bytes);
        }
        Ok(self)
    }
}

pub fn is_float(element: ElementType) -> bool {
    matches!(element, ElementType::F32 | ElementType::F64)
}

/// Refuses what `npyz` cannot take. It allocates any length that a header claims, takes twice as
/// long for each bracket within another, and multiplies dimensions without a check.
fn check_header(file: &[u8]) -> Result<()> {
    let (length, rest) = match *file.strip_prefix(b"\x93NUMPY").context(NO_NPY)? {
        [1, _, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => bail!(NO_NPY),
    };
    ensure!(
        length <= HEADER_BYTES,
        "its header has {length} bytes, and the limit is {HEADER_BYTES}; {PLAIN_TYPES}"
    );
    let header =
        String::from_utf8_lossy(rest.get(..length).context("the file ends in its header")?);
    ensure!(
        header.matches(['{', '[', '(']).eq(["{", "("]),
        "its header is not that of a plain array; {PLAIN_TYPES}"
    );
    let shape =
        header.split_once('(').and_then(|(_, rest)| rest.split_once(')')).context(NO_NPY)?.0;
    let mut sizes = shape.split(',').map(str::trim).filter(|size| !size.is_empty());
    let count =
        sizes.try_fold(1u64, |count, size| count.checked_mul(size.parse::<u64>().ok()?.max(1)));
    ensure!(count.is_some(), "no array can have its shape, {shape:?}");
    Ok(())
}

fn save<T: npyz::AutoSerialize>(
    file: BufWriter<File>,
    shape: &[u64],
    values: impl Iterator<Item = T>,
) -> Result<()> {
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}

fn element_type(dtype: &npyz::DType) -> Result<ElementType> {
    use ElementType::*;
    let (size, candidates): (_, &[_]) = match dtype {
        npyz::DType::Plain(ty) => (
            ty.size_field(),
            match ty.type_char() {
                TypeChar::Bool => &[Bool],
                TypeChar::Int => &[I8, I16, I32, I64],
                TypeChar::Uint => &[U8, U16, U32, U64],
                TypeChar::Float => &[F32, F64],
                _ => &[],
            },
        ),
        _ => (0, &[]),
    };
    let found = candidates.iter().find(|element| element.size() as u64 == size);
    found.copied().with_context(|| format!("its type is {}; {PLAIN_TYPES}", dtype.descr()))
}
