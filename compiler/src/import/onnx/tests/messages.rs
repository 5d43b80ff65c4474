//! Writes small ONNX files, valid or not.

use std::path::Path;

use crate::{Options, Result, import::Context, ir::Graph};

pub const FLOAT: i64 = 1;
pub const INT8: i64 = 3;
pub const INT64: i64 = 7;
pub const STRING: i64 = 8;

#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    fn varint(&mut self, value: u64) {
        leb128::write::unsigned(&mut self.0, value).unwrap();
    }

    pub fn with(mut self, number: u32, contents: impl AsRef<[u8]>) -> Self {
        self.varint((number << 3 | 2).into());
        self.varint(contents.as_ref().len() as u64);
        self.0.extend(contents.as_ref());
        self
    }

    pub fn int(mut self, number: u32, value: i64) -> Self {
        self.varint((number << 3).into());
        self.varint(value as u64);
        self
    }

    pub fn ints(self, number: u32, values: &[i64]) -> Self {
        values.iter().fold(self, |message, &value| message.int(number, value))
    }

    /// For a node.
    pub fn attribute(self, name: &str, values: &[i64]) -> Self {
        self.with(5, field(1, name).ints(8, values))
    }

    /// For a node.
    pub fn subgraph(self, name: &str, graph: &Self) -> Self {
        self.with(5, field(1, name).with(6, graph))
    }

    /// The fields of this message, then `times` copies of those of `more`.
    pub fn then(mut self, more: &Self, times: usize) -> Self {
        self.0.extend(more.0.repeat(times));
        self
    }
}

pub fn field(number: u32, contents: impl AsRef<[u8]>) -> Message {
    Message::default().with(number, contents)
}

/// `inputs` and `outputs` have spaces between their names.
pub fn node(kind: &str, inputs: &str, outputs: &str) -> Message {
    let node = inputs.split(' ').fold(field(4, kind), |node, name| node.with(1, name));
    outputs.split(' ').fold(node, |node, name| node.with(2, name))
}

/// A tensor without its data.
pub fn tensor(name: &str, data_type: i64, dims: &[i64]) -> Message {
    field(8, name).int(2, data_type).ints(1, dims)
}

pub fn floats(name: &str, dims: &[i64], values: &[f32]) -> Message {
    tensor(name, FLOAT, dims).with(9, Vec::from_iter(values.iter().flat_map(|x| x.to_le_bytes())))
}

pub fn int64s(name: &str, dims: &[i64], values: &[i64]) -> Message {
    tensor(name, INT64, dims).ints(7, values)
}

/// A size of −1 is the symbol `batch`.
pub fn input(name: &str, data_type: i64, dims: &[i64]) -> Message {
    let dimension = |size| {
        if size == -1 { field(2, "batch") } else { Message::default().int(1, size) }
    };
    let shape = dims.iter().fold(Message::default(), |shape, &size| shape.with(1, dimension(size)));
    field(1, name).with(2, field(1, field(2, shape).int(1, data_type)))
}

/// From `x`, a float tensor of these `dims`, to `y`.
pub fn graph(dims: &[i64], nodes: &[Message]) -> Message {
    let ports = field(11, input("x", FLOAT, dims)).with(12, field(1, "y"));
    nodes.iter().fold(ports, |graph, node| graph.with(1, node))
}

/// A graph of no inputs, which gives `y`.
pub fn branch(nodes: &[Message]) -> Message {
    nodes.iter().fold(field(12, field(1, "y")), |graph, node| graph.with(1, node))
}

/// A function from `x` to `y`.
pub fn function(name: &str, nodes: &[Message]) -> Message {
    let ports = field(1, name).with(4, "x").with(5, "y");
    nodes.iter().fold(ports, |function, node| function.with(7, node))
}

pub fn model(graph: Message) -> Message {
    field(7, graph).with(8, Message::default().int(2, 20))
}

pub fn import(model: impl AsRef<[u8]>) -> Result<Graph> {
    crate::load::from_bytes(
        model.as_ref(),
        &mut Context::new(Path::new("model.onnx"), &Options::default()),
    )
}

#[track_caller]
pub fn assert_mentions<T>(result: Result<T>, words: &[&str]) {
    let message = result.err().expect("a refusal").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
}
