//! How an operator reaches its variable tensors, and memory that the file has no tensor for.

use super::{call::OperatorCall, scope::Scope, tensor::TensorInfo, variables::Key};
use crate::{
    Result,
    error::ensure,
    ir::{ElementType, Graph, Tensor, Type, Value},
};

impl TensorInfo<'_> {
    /// What a variable of this tensor's type holds at first: zeros, or the zero point of an `i8`.
    pub fn blank(&self, dims: &[usize]) -> Result<Tensor> {
        let zero = match self.element()? {
            ElementType::I8 if self.is_quantized() => self.quantization()?.zero_point,
            _ => 0,
        };
        Tensor::filled(self.element()?, dims, zero)
    }
}

impl Scope<'_, '_> {
    /// The current value of the variable tensor `info`, kept in the shape `dims`.
    pub fn variable(
        &mut self,
        graph: &mut Graph,
        info: &TensorInfo,
        dims: &[usize],
    ) -> Result<Value> {
        let value = match self.values[info.index] {
            Some(value) => value,
            None => {
                let key = self.tensor_key(info.index);
                self.lowering.variables.read(graph, key, &|| info.blank(dims))?
            }
        };
        let (actual, wanted) = (graph.ty(value), Type::new(info.element()?, dims));
        ensure!(*actual == wanted, "it keeps {info} as {wanted}, but elsewhere that is {actual}");
        Ok(value)
    }

    /// Gives `tensor` a new value, which the next run sees if this one has read the old.
    pub fn set_variable(&mut self, graph: &mut Graph, tensor: usize, value: Value) -> Result<()> {
        self.values[tensor] = Some(value);
        let key = self.tensor_key(tensor);
        match self.lowering.variables.is_used(key) {
            true => self.lowering.variables.write(graph, key, value),
            false => Ok(()),
        }
    }

    /// Gives `step` the private memories of `call`, which start as zeros of the given types. It
    /// returns their next values, and its own results.
    pub fn with_memory<const N: usize, T>(
        &mut self,
        graph: &mut Graph,
        call: &OperatorCall,
        types: [Type; N],
        step: impl FnOnce(&mut Graph, [Value; N]) -> Result<([Value; N], T)>,
    ) -> Result<T> {
        let (subgraph, tensor) = (self.index, call.output_info(0)?.index);
        let key = |slot| Key::Private { subgraph, tensor, slot };
        let variables = &mut self.lowering.variables;
        let mut current = Vec::new();
        for (slot, ty) in types.iter().enumerate() {
            let zeros = || Tensor::filled(ty.element, ty.dims(), 0);
            current.push(variables.read(graph, key(slot), &zeros)?);
        }
        let (next, results) = step(graph, std::array::from_fn(|slot| current[slot]))?;
        for (slot, value) in next.into_iter().enumerate() {
            variables.write(graph, key(slot), value)?;
        }
        Ok(results)
    }

    fn tensor_key(&self, tensor: usize) -> Key {
        Key::Tensor { subgraph: self.index, tensor }
    }
}
