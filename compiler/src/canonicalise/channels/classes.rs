//! Which channels stand or fall together, and which of them are needed.

use super::{Channels, Flow, Interval, bounds, layer::ConstantConv, width};
use crate::{eval::Budget, ir::*, list::IntoList};

/// The class of channels that must stay, whoever reads them.
const PINNED: usize = 0;

/// What following one channel costs, in scalar operations. It stands for the memory as well.
const CHANNEL_WORK: usize = 8;

pub(super) struct Classes<'a> {
    graph: &'a Graph,
    /// A union-find forest over the outputs of every convolution, and [`PINNED`].
    parents: Vec<usize>,
    /// For each node.
    channels: Vec<Option<Channels>>,
    /// The convolutions that mix all their input channels.
    mixers: Vec<(Value, ConstantConv<'a>)>,
}

impl<'a> Classes<'a> {
    pub fn of(graph: &'a Graph, budget: &mut Budget) -> Option<Self> {
        let mut classes = Self {
            graph,
            parents: vec![PINNED],
            channels: Vec::with_capacity(graph.node_count()),
            mixers: Vec::new(),
        };
        for ((id, node), is_live) in graph.nodes().zip(graph.live_nodes()) {
            let mut channels = None;
            if is_live {
                budget.spend(classes.work(node) as u64)?;
                channels = classes.follow(id.result(0));
                if channels.is_none() {
                    node.operands.iter().for_each(|&x| classes.pin(x));
                }
            }
            classes.channels.push(channels);
        }
        graph.roots().for_each(|root| classes.pin(root));
        Some(classes)
    }

    /// Of following `node`. A flattened tensor has as many channels as elements.
    fn work(&self, node: &Node) -> usize {
        let (graph, dims) = (self.graph, node.types[0].dims());
        if let (Op::Conv(_), &[x, filter, _]) = (&node.op, &node.operands[..]) {
            let lengths = dims.iter().sum::<usize>() + width(graph, x);
            return graph.ty(filter).count() + CHANNEL_WORK * lengths;
        }
        let followed = node.operands.iter().filter(|&&x| self.channels(x).is_some());
        followed.map(|&x| width(graph, x)).max().map_or(0, |widest| {
            CHANNEL_WORK * node.operands.len() * widest.max(dims.last().copied().unwrap_or(0))
        })
    }

    pub fn channels(&self, value: Value) -> Option<&Channels> {
        self.channels[value.node.index()].as_ref()
    }

    /// The bounds of each of `count` channels, to which those of `value` broadcast.
    pub fn bounds(&self, value: Value, count: usize) -> std::rc::Rc<[Interval]> {
        match self.channels(value) {
            Some(channels) if channels.bounds.len() == count => channels.bounds.clone(),
            _ => bounds::untracked(self.graph, value, count),
        }
    }

    fn follow(&mut self, value: Value) -> Option<Channels> {
        let (graph, operands) = (self.graph, self.graph.operands(value));
        if let Some(layer) = ConstantConv::of(graph, value) {
            return Some(self.follow_layer(value, layer));
        }
        operands.iter().find(|&&x| self.channels(x).is_some())?;
        let flow = Flow::of(graph, value)?;
        let carried = (0..operands.len()).filter(|&index| flow.carries(graph, value, index));
        let carried: Vec<_> = carried.map(|index| operands[index]).into_list();
        let first = carried.iter().find_map(|&x| self.channels(x))?.clone();
        for (index, &operand) in operands.iter().enumerate() {
            if !flow.carries(graph, value, index) {
                self.pin(operand);
            }
        }
        let members = match flow {
            Flow::Parallel { .. } => {
                for operand in carried.into_iter().filter(|&x| !graph.is_constant(x)) {
                    self.unite_all(&first.members, &self.members(operand));
                }
                first.members
            }
            Flow::Cyclic { start } => {
                let cycle = first.members.iter().cycle().skip(start);
                cycle.take(width(graph, value)).copied().collect()
            }
            Flow::Joined => carried.iter().flat_map(|&x| self.members(x)).collect(),
        };
        let bounds = bounds::through(self, graph, value, flow);
        Some(Channels { members, bounds })
    }

    fn follow_layer(&mut self, value: Value, layer: ConstantConv<'a>) -> Channels {
        let first = self.parents.len();
        self.parents.extend(first..first + layer.outputs);
        let inputs = self.bounds(layer.input, width(self.graph, layer.input));
        let channels = Channels {
            members: (first..first + layer.outputs).collect(),
            bounds: layer.output_bounds(&inputs).into(),
        };
        if layer.conv.groups == 1 {
            self.mixers.push((value, layer));
            return channels;
        }
        let per_group = layer.outputs / layer.conv.groups;
        for (channel, member) in self.members(layer.input).into_iter().enumerate() {
            self.unite(member, first + channel / layer.depth * per_group);
        }
        for output in 0..layer.outputs {
            self.unite(first + output, first + output / per_group * per_group);
        }
        channels
    }

    fn members(&self, value: Value) -> Vec<usize> {
        match self.channels(value) {
            Some(channels) => channels.members.to_vec(),
            None => vec![PINNED; width(self.graph, value)],
        }
    }

    fn pin(&mut self, value: Value) {
        if let Some(channels) = self.channels(value).cloned() {
            channels.members.iter().for_each(|&member| self.unite(member, PINNED));
        }
    }

    fn unite_all(&mut self, ours: &[usize], theirs: &[usize]) {
        if ours != theirs {
            ours.iter().zip(theirs).for_each(|(&a, &b)| self.unite(a, b));
        }
    }

    /// The lesser root wins, so that [`PINNED`] stays one, and parents come before their children.
    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    /// For each member, whether its class is needed.
    pub fn needed(&mut self) -> Vec<bool> {
        for member in 0..self.parents.len() {
            self.parents[member] = self.parents[self.parents[member]];
        }
        // For each class, the mixers and outputs that compute it.
        let mut sources = vec![Vec::new(); self.parents.len()];
        // For each mixer, the input channels that it may yet turn out to need.
        let mut open = Vec::new();
        for (mixer, (value, layer)) in self.mixers.iter().enumerate() {
            for (output, member) in self.members(*value).into_iter().enumerate() {
                sources[self.parents[member]].push((mixer, output));
            }
            let inputs = self.channels(layer.input);
            open.push(inputs.map_or(Vec::new(), |inputs| layer.varying_inputs(&inputs.bounds)));
        }
        let mut needed = vec![false; self.parents.len()];
        needed[PINNED] = true;
        let mut pending = vec![PINNED];
        while let Some(class) = pending.pop() {
            for &(mixer, output) in &sources[class] {
                let layer = &self.mixers[mixer].1;
                let Some(inputs) = self.channels(layer.input) else {
                    continue;
                };
                open[mixer].retain(|&channel| {
                    let class = self.parents[inputs.members[channel]];
                    if !needed[class] && layer.reads(output, channel) {
                        needed[class] = true;
                        pending.push(class);
                    }
                    !needed[class]
                });
            }
        }
        self.parents.iter().map(|&class| needed[class]).into_list()
    }
}
