//! Gathering and scattering by coordinates, through the primitives' single index.

use crate::{
    Result,
    error::{bail, ensure},
    ir::{BinaryOp, ElementType, Graph, Op, Value},
    list::IntoList,
};

impl Graph {
    /// The last axis of `indices` holds coordinates into the axes of `x` after the first `batch`,
    /// which pair up. Each coordinate is clamped into range.
    pub fn gather_nd(&mut self, x: Value, indices: Value, batch: usize) -> Result<Value> {
        let dims = self.dims(x).to_vec();
        let coordinates = self.coordinates(indices, dims.get(batch..).unwrap_or_default())?;
        let (paired, rest) = dims.split_at(batch);
        let (indexed, row) = rest.split_at(coordinates.len());
        let flat = self.flat_index(&coordinates, indexed)?;
        let rows = self.reshape(x, &[paired, &[indexed.iter().product()], row].concat())?;
        self.add(Op::Gather { axis: batch, batch }, &[rows, flat])
    }

    /// Combines `updates` into `x`, in order, at the coordinates on the last axis of `indices`.
    /// An update with a coordinate out of range is skipped.
    pub fn scatter_nd(
        &mut self,
        x: Value,
        indices: Value,
        updates: Value,
        combine: Option<BinaryOp>,
    ) -> Result<Value> {
        let dims = self.dims(x).to_vec();
        let coordinates = self.coordinates(indices, &dims)?;
        self.scatter_at(x, &coordinates, updates, combine)
    }

    /// As [`scatter_nd`](Self::scatter_nd), with a tensor of one shape for each leading axis of `x`.
    pub fn scatter_at(
        &mut self,
        x: Value,
        coordinates: &[Value],
        updates: Value,
        combine: Option<BinaryOp>,
    ) -> Result<Value> {
        let dims = self.dims(x).to_vec();
        let (indexed, row) = dims.split_at(coordinates.len());
        let mut flat = self.flat_index(coordinates, indexed)?;
        let expected = [self.dims(flat), row].concat();
        ensure!(
            self.dims(updates) == expected,
            "the updates must have the shape {expected:?}, not {:?}",
            self.dims(updates)
        );
        let nowhere = self.scalar(ElementType::I32, -1);
        for (&coordinate, &size) in coordinates.iter().zip(indexed) {
            let clamped = self.clamp_index(coordinate, size)?;
            let inside = self.binary(BinaryOp::Eq, coordinate, clamped)?;
            flat = self.select(inside, flat, nowhere)?;
        }
        let count = self.ty(flat).count();
        let rows = self.reshape(x, &[&[indexed.iter().product()], row].concat())?;
        let flat = self.reshape(flat, &[count])?;
        let updates = self.reshape(updates, &[&[count], row].concat())?;
        let rows = self.add(Op::Scatter(combine), &[rows, flat, updates])?;
        self.reshape(rows, &dims)
    }

    /// NumPy's `take_along_axis`, with indices clamped into range.
    pub fn gather_elements(&mut self, x: Value, indices: Value, axis: usize) -> Result<Value> {
        let coordinates = self.element_coordinates(x, indices, axis)?;
        let dims = self.dims(x).to_vec();
        let flat = self.flat_index(&coordinates, &dims)?;
        let elements = self.reshape(x, &[dims.iter().product()])?;
        self.gather(elements, flat, 0)
    }

    /// Where in `x` each of `indices` points: to its value along `axis`, and else to its own place.
    pub fn element_coordinates(
        &mut self,
        x: Value,
        indices: Value,
        axis: usize,
    ) -> Result<Vec<Value>> {
        self.check_axis(x, axis)?;
        let dims = self.dims(indices).to_vec();
        let fits = |n: usize| n == axis || dims[n] <= self.dims(x)[n];
        ensure!(
            dims.len() == self.rank(x) && (0..dims.len()).all(fits),
            "indices of {} do not fit {}",
            self.ty(indices),
            self.ty(x)
        );
        let coordinate = |n| match n == axis {
            true => Ok(indices),
            false => self.iota(ElementType::I32, &dims, n),
        };
        (0..dims.len()).map(coordinate).into_list()
    }

    /// Splits the last axis of `indices`, which point into the leading axes of `dims`.
    pub fn coordinates(&mut self, indices: Value, dims: &[usize]) -> Result<Vec<Value>> {
        let shape = self.dims(indices).to_vec();
        let Some((&count, leading)) =
            shape.split_last().filter(|(n, _)| (1..=dims.len()).contains(n))
        else {
            bail!("{} does not hold coordinates into the shape {dims:?}", self.ty(indices))
        };
        let coordinate = |n| {
            let column = self.slice_axis(indices, leading.len(), n, 1)?;
            self.reshape(column, leading)
        };
        (0..count).map(coordinate).into_list()
    }

    /// The row-major `i32` position of `coordinates`, each clamped to its entry of `dims`.
    fn flat_index(&mut self, coordinates: &[Value], dims: &[usize]) -> Result<Value> {
        let mut flat = self.scalar(ElementType::I32, 0);
        for (&coordinate, &size) in coordinates.iter().zip(dims) {
            let coordinate = self.clamp_index(coordinate, size)?;
            let coordinate = self.convert(coordinate, ElementType::I32)?;
            flat = self.binary_with(BinaryOp::Mul, flat, size)?;
            flat = self.binary(BinaryOp::Add, flat, coordinate)?;
        }
        Ok(flat)
    }

    fn clamp_index(&mut self, index: Value, size: usize) -> Result<Value> {
        let element = self.element(index);
        ensure!(element.is_integer(), "indices must be integers, not {element}");
        self.clamp(index, 0, (size as i128 - 1).min(*element.range().end()))
    }
}
