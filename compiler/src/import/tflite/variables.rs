//! Everything that a model keeps from one run to the next.
//!
//! Operators read and write variables by [`Key`]. In the model's own graph each becomes a state. In
//! the body of a loop or a branch it becomes a parameter and a result, which the caller connects.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    mem,
};

use crate::{
    Result,
    error::{ensure, error},
    ir::{BinaryOp, Graph, Tensor, Value},
    limits,
    list::IntoList,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// A resource variable, by the number in its handle.
    Resource(usize),
    /// A variable tensor.
    Tensor { subgraph: usize, tensor: usize },
    /// One of the private memories of the operator whose first output is `tensor`.
    Private { subgraph: usize, tensor: usize, slot: usize },
    /// What an output of the model was after the last run that reached it.
    Output(usize),
}

pub(super) struct Variable {
    pub key: Key,
    pub initial: Tensor,
    /// Its value after the operators lowered so far.
    pub current: Value,
}

/// The variables that one graph has touched, in the order of its states or last parameters.
#[derive(Default)]
struct Frame {
    is_nested: bool,
    variables: Vec<Variable>,
    positions: HashMap<Key, usize>,
    /// Conditions under which a run gets as far as their own nodes. Each implies those before it.
    checkpoints: Vec<Value>,
}

#[derive(Default)]
pub(super) struct Variables<'a> {
    /// The number of each resource variable, by its container and name.
    handles: BTreeMap<[&'a [u8]; 2], usize>,
    /// What CALL_ONCE has assigned.
    presets: HashMap<Key, Tensor>,
    /// The resource variables of every ASSIGN_VARIABLE so far.
    pub assigned: HashSet<Key>,
    frame: Frame,
    /// In all first values, which are stored as constants are.
    bytes: u64,
}

impl<'a> Variables<'a> {
    pub fn handle(&mut self, name: [&'a [u8]; 2]) -> usize {
        let unused = self.handles.len();
        *self.handles.entry(name).or_insert(unused)
    }

    /// Makes `initial` the first value of a variable, whatever its readers propose.
    pub fn preset(&mut self, key: Key, initial: Tensor) -> Result<()> {
        ensure!(
            !self.frame.is_nested && !self.is_used(key),
            "it initialises a variable after its first use, or within a loop or a branch"
        );
        self.presets.insert(key, initial);
        Ok(())
    }

    pub fn is_used(&self, key: Key) -> bool {
        self.frame.positions.contains_key(&key)
    }

    /// The current value of a variable that starts as `initial`, unless it has a preset.
    pub fn read(
        &mut self,
        graph: &mut Graph,
        key: Key,
        initial: &dyn Fn() -> Result<Tensor>,
    ) -> Result<Value> {
        let frame = &mut self.frame;
        if let Some(&position) = frame.positions.get(&key) {
            return Ok(frame.variables[position].current);
        }
        let initial = self.presets.get(&key).cloned().map_or_else(initial, Ok)?;
        self.bytes += initial.bytes().len() as u64;
        ensure!(
            self.bytes <= limits::FILE_BYTES,
            "the model's variables are over the limit of {} MiB",
            limits::FILE_BYTES >> 20
        );
        let current = match frame.is_nested {
            true => graph.parameter(initial.ty().clone())?,
            false => graph.state(initial.clone())?,
        };
        frame.positions.insert(key, frame.variables.len());
        frame.variables.push(Variable { key, initial, current });
        Ok(current)
    }

    /// Gives a variable that has been read its next value.
    pub fn write(&mut self, graph: &mut Graph, key: Key, value: Value) -> Result<()> {
        let frame = &mut self.frame;
        let variable = &mut frame.variables[frame.positions[&key]];
        let (old, new) = (graph.ty(variable.current), graph.ty(value));
        if old != new {
            let error = error!("it stores {new} in a variable of {old}");
            return Err(error
                .help("all memory is planned at build time, so keep one shape in each variable"));
        }
        variable.current = match frame.checkpoints.last() {
            Some(&is_reached) => graph.select(is_reached, value, variable.current)?,
            None => value,
        };
        Ok(())
    }

    /// Where `proceeds` is false, what is lowered from now on changes no variable and no output.
    pub fn checkpoint(&mut self, graph: &mut Graph, proceeds: Value) -> Result<()> {
        ensure!(!self.frame.is_nested, "it cannot end a run from within a loop or a branch");
        let earlier = self.frame.checkpoints.last().copied();
        let is_reached = earlier
            .map_or(Ok(proceeds), |earlier| graph.binary(BinaryOp::And, earlier, proceeds))?;
        self.frame.checkpoints.push(is_reached);
        Ok(())
    }

    /// Starts on a nested graph. Give the result to [`leave`](Self::leave) afterwards.
    pub fn enter(&mut self) -> Outer {
        let nested = Frame { is_nested: true, ..Frame::default() };
        Outer(mem::replace(&mut self.frame, nested))
    }

    /// The variables that the nested graph has touched.
    pub fn leave(&mut self, outer: Outer) -> Vec<Variable> {
        mem::replace(&mut self.frame, outer.0).variables
    }

    /// Refuses one of several signatures if it reads what only the others can have written.
    pub fn check_all_assigned(&self) -> Result<()> {
        for ([_, name], &number) in &self.handles {
            let key = Key::Resource(number);
            if self.is_used(key) && !self.assigned.contains(&key) {
                let name = String::from_utf8_lossy(name);
                let error = error!("the signature reads the variable {name:?}, but never sets it");
                return Err(error
                    .note("one signature is compiled, so what another stores cannot reach it")
                    .help("export one function that does both steps, or make the value an input"));
            }
        }
        Ok(())
    }

    /// Completes the model's own graph, whose results and ports are in place.
    pub fn finish(mut self, graph: &mut Graph) -> Result<()> {
        let checkpoints = mem::take(&mut self.frame.checkpoints);
        for (index, result) in graph.results.clone().into_iter().enumerate() {
            let Some(&is_reached) = checkpoints.iter().rfind(|point| point.node < result.node)
            else {
                continue;
            };
            let zero = graph.outputs[index].quantization.map_or(0, |by| by.zero_point);
            let ty = graph.ty(result).clone();
            let initial = || Tensor::filled(ty.element, ty.dims(), zero);
            let held = self.read(graph, Key::Output(index), &initial)?;
            let shown = graph.select(is_reached, result, held)?;
            self.write(graph, Key::Output(index), shown)?;
            graph.results[index] = shown;
        }
        graph.next_states =
            self.frame.variables.iter().map(|variable| variable.current).into_list();
        Ok(())
    }
}

/// The variables of the graph around a nested one.
pub(super) struct Outer(Frame);
