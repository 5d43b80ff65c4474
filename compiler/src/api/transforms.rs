//! Fourier transforms, frames, and arithmetic on complex tensors.

use super::{Binary, Graph, Value};
use crate::{
    Result,
    ir::{self, Transform},
};

/// Fourier transforms, scaled as in NumPy. A complex tensor is floats with a last axis of 2, for the
/// real and the imaginary part. A transform's input is first cut, or padded with zeros, to suit `length`.
impl Graph {
    /// From real samples along `axis` to `length / 2 + 1` complex bins.
    pub fn rfft(&mut self, x: Value, axis: usize, length: usize) -> Result<Value> {
        self.transform(Transform::Rfft, x, axis, length)
    }

    /// The inverse of [`rfft`](Self::rfft), which gives `length` real samples.
    pub fn irfft(&mut self, z: Value, axis: usize, length: usize) -> Result<Value> {
        self.transform(Transform::Irfft, z, axis, length)
    }

    /// From complex samples along `axis` to `length` complex bins.
    pub fn fft(&mut self, z: Value, axis: usize, length: usize) -> Result<Value> {
        self.transform(Transform::Fft, z, axis, length)
    }

    /// The inverse of [`fft`](Self::fft).
    pub fn ifft(&mut self, z: Value, axis: usize, length: usize) -> Result<Value> {
        self.transform(Transform::Ifft, z, axis, length)
    }

    /// Puts two axes in the place of `axis`: the frames that start `hop` apart, and their `size`
    /// elements. What fills no frame is dropped.
    pub fn frames(&mut self, x: Value, axis: usize, size: usize, hop: usize) -> Result<Value> {
        let x = self.own_static(x)?;
        self.build(|graph| graph.frames(x, axis, size, hop))
    }

    /// `re + i · im`, of floats that broadcast.
    pub fn complex(&mut self, re: Value, im: Value) -> Result<Value> {
        // A sum has the shape that both broadcast to. Nothing reads it.
        let sum = self.binary(Binary::Add, re, im)?;
        let dims = self.ir.dims(self.own_floats("a complex tensor", sum, &[])?).to_vec();
        let (re, im) = (self.own(re)?, self.own(im)?);
        let (re, im) = (self.ir.broadcast(re, &dims)?, self.ir.broadcast(im, &dims)?);
        self.build(|graph| graph.complex(re, im))
    }

    /// The real part.
    pub fn real(&mut self, z: Value) -> Result<Value> {
        self.of_complex(z, |graph, z| graph.complex_part(z, 0))
    }

    /// The imaginary part.
    pub fn imaginary(&mut self, z: Value) -> Result<Value> {
        self.of_complex(z, |graph, z| graph.complex_part(z, 1))
    }

    /// `re − i · im`
    pub fn conjugate(&mut self, z: Value) -> Result<Value> {
        self.of_complex(z, ir::Graph::conjugate)
    }

    /// `re² + im²`
    pub fn power(&mut self, z: Value) -> Result<Value> {
        self.of_complex(z, ir::Graph::power)
    }

    /// The root of the [`power`](Self::power), so infinite where that is.
    pub fn magnitude(&mut self, z: Value) -> Result<Value> {
        self.of_complex(z, ir::Graph::magnitude)
    }

    /// `a · b`, of complex tensors that broadcast.
    pub fn complex_product(&mut self, a: Value, b: Value) -> Result<Value> {
        let (a, b) = (self.own_complex(a)?, self.own_complex(b)?);
        self.build(|graph| graph.complex_product(a, b))
    }

    fn transform(
        &mut self,
        kind: Transform,
        x: Value,
        axis: usize,
        length: usize,
    ) -> Result<Value> {
        let x = if kind == Transform::Rfft { self.own_static(x)? } else { self.own_complex(x)? };
        self.build(|graph| graph.transform(kind, x, axis, length))
    }

    fn of_complex(
        &mut self,
        z: Value,
        build: fn(&mut ir::Graph, ir::Value) -> Result<ir::Value>,
    ) -> Result<Value> {
        let z = self.own_complex(z)?;
        self.build(|graph| build(graph, z))
    }

    fn own_complex(&self, z: Value) -> Result<ir::Value> {
        let z = self.own_static(z)?;
        let help = "`rfft` takes a real signal, and `complex` joins two parts";
        self.ir.parts_axis(z).map(|_| z).map_err(|error| error.help(help))
    }
}
