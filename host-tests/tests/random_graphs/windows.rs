//! Networks over a sliding window, whose results with a `hop` must be those of the whole window.

use std::ops::Range;

use fastrand::Rng;
use microfuse_compiler::{Constant, Graph, Options, Target, compile};

use super::{EXACT, Problem, evaluate};

/// Enough for the first steps to leave the longest window's start.
const RUNS: usize = 14;

/// A chain of layers in `i8[1, time, 1, channels]`, in the text form.
struct Network {
    random: Rng,
    text: String,
    last: usize,
    time: usize,
    channels: usize,
}

impl Network {
    fn push(&mut self, line: String) -> usize {
        self.last = self.text.lines().count();
        self.text += &format!("%{} = {line}\n", self.last);
        self.last
    }

    fn constant(&mut self, element: &str, dims: &[usize], range: Range<i32>) -> usize {
        let values = Vec::from_iter(
            (0..dims.iter().product()).map(|_: usize| self.random.i32(range.clone())),
        );
        self.push(format!("constant {element}{dims:?} {values:?}"))
    }

    /// The attributes of a window that fits, with its size. It is valid, causal or centred.
    fn window(&mut self, keeps_time: bool) -> (usize, [usize; 4]) {
        let (size, dilation) = (self.random.usize(1..=4), self.random.usize(1..=2));
        let stride = if keeps_time { 1 } else { [1, 1, 2, 3][self.random.usize(..4)] };
        let spare = (size - 1) * dilation;
        let may_shrink = !keeps_time && self.time > spare + 3;
        let (low, high) = [(spare, 0), (spare / 2, spare - spare / 2), (0, 0)]
            [self.random.usize(..2 + usize::from(may_shrink))];
        self.time = (self.time + low + high - spare - 1) / stride + 1;
        (size, [stride, dilation, low, high])
    }

    fn convolution(&mut self, keeps_shape: bool) {
        let (x, inputs) = (self.last, self.channels);
        let (size, [stride, dilation, low, high]) = self.window(keeps_shape);
        let groups = if self.random.bool() { inputs } else { 1 };
        if groups == 1 && !keeps_shape {
            self.channels = self.random.usize(1..=6);
        }
        let filter = self.constant("i8", &[self.channels, size, 1, inputs / groups], -60..60);
        let bias = self.constant("i32", &[self.channels], -2000..2000);
        let sums = self.push(format!(
            "conv %{x}, %{filter}, %{bias} size=[{size},1] stride=[{stride},1] dilation=[{dilation},1] \
             low=[{low},0] high=[{high},0] groups={groups} zero_point=-7"
        ));
        let (mantissa, shift) =
            (self.constant("i32", &[], 1 << 30..i32::MAX), self.constant("i32", &[], -6..-5));
        self.push(format!("requantize %{sums}, %{mantissa}, %{shift} to=i8 zero_point=3"));
    }

    fn layer(&mut self) {
        let (x, time, channels) = (self.last, self.time, self.channels);
        match self.random.u8(..12) {
            0..=3 => self.convolution(false),
            4 | 5 => {
                self.convolution(true);
                if self.random.bool() {
                    self.push(format!("add %{x}, %{}", self.last));
                } else {
                    self.push(format!("concatenate %{x}, %{} axis=3", self.last));
                    self.channels *= 2;
                }
            }
            6 => {
                let (size, [stride, dilation, low, high]) = self.window(false);
                let op = ["max", "mean"][self.random.usize(..2)];
                self.push(format!(
                    "reduce_window %{x} op={op} size=[1,{size},1,1] stride=[1,{stride},1,1] \
                     dilation=[1,{dilation},1,1] low=[0,{low},0,0] high=[0,{high},0,0]"
                ));
            }
            7 if time > 8 => {
                let (start, stride) = (self.random.usize(..3), self.random.usize(1..=2));
                self.time = (time - start - self.random.usize(..2)).div_ceil(stride);
                self.push(format!("slice %{x} start=[0,{start},0,0] size=[1,{},1,{channels}] stride=[1,{stride},1,1]", self.time));
            }
            8 => {
                let (low, high, value) = (
                    self.random.usize(..3),
                    self.random.usize(..3),
                    self.constant("i8", &[], -9..9),
                );
                self.push(format!("pad %{x}, %{value} low=[0,{low},0,0] high=[0,{high},0,0]"));
                self.time += low + high;
            }
            9 if time > 4 => {
                let edge = self.push(format!("slice %{x} start=[0,1,0,0] size=[1,2,1,{channels}]"));
                let mirror = self.push(format!("reverse %{edge} axes=[1]"));
                self.push(format!("concatenate %{mirror}, %{x} axis=1"));
                self.time += 2;
            }
            10 if time > 8 => {
                let (size, hop) = (self.random.usize(1..=3), self.random.usize(1..=2));
                let flat = self.push(format!("reshape %{x} dims=[{}]", time * channels));
                let frames = self.push(format!(
                    "frames %{flat} size={} hop={}",
                    size * channels,
                    hop * channels
                ));
                (self.time, self.channels) = ((time - size) / hop + 1, size * channels);
                self.push(format!("reshape %{frames} dims=[1,{},1,{}]", self.time, self.channels));
            }
            _ => {
                // For each channel, or else for each step, which ends all reuse.
                let dims = if self.random.u8(..4) == 0 { [time, 1, 1] } else { [1, 1, channels] };
                let offsets = self.constant("i8", &dims, -20..20);
                self.push(format!("sub %{x}, %{offsets}"));
            }
        }
    }

    /// The whole result, its last step, its sum over time, or two of those.
    fn ending(&mut self) -> String {
        let (x, time, channels) = (self.last, self.time, self.channels);
        let newest =
            self.push(format!("slice %{x} start=[0,{},0,0] size=[1,1,1,{channels}]", time - 1));
        let total = self.push(format!("byte_sum %{x} axes=[1,2]"));
        let choices = [vec![x], vec![newest], vec![total], vec![total], vec![newest, total]];
        let results = choices[self.random.usize(..5)].iter().map(|it| format!("%{it}"));
        format!("graph {{\n{}return {}\n}}", self.text, Vec::from_iter(results).join(", "))
    }
}

impl Problem {
    /// Its input is time-major, channel-major or flat. Any budget suits `target`.
    pub fn sliding(seed: u64, target: Target) -> Self {
        let mut random = Rng::with_seed(seed);
        let (time, channels) = (random.usize(12..=40), random.usize(1..=4));
        let steps = [1, 2, 2, 3, 4, 6, 6, 12, time][random.usize(..9)];
        let (dims, axis, hop) = match seed % 3 {
            0 => (vec![1, time, channels], 1, steps),
            1 => (vec![1, channels, time], 2, steps),
            // At times by less than a whole step.
            _ => (
                vec![1, time * channels],
                1,
                steps * channels - usize::from(seed.is_multiple_of(5) && steps > 1),
            ),
        };
        let mut network = Network { random, text: String::new(), last: 0, time, channels };
        network.push(format!("parameter i8{dims:?} scale=0.5 zero_point=-7"));
        if axis == 2 {
            network.push("transpose %0 axes=[0,2,1]".into());
        }
        network.push(format!("reshape %{} dims=[1,{time},1,{channels}]", network.last));
        (0..network.random.usize(1..=6)).for_each(|_| network.layer());
        let text = network.ending();
        let graph: Graph = text.parse().unwrap_or_else(|error| panic!("{error} in {text}"));

        let (length, pitch) = (dims[axis], dims[axis + 1..].iter().product::<usize>());
        let mut lines = vec![vec![-7_i8; length * pitch]; dims[..axis].iter().product()];
        let (mut inputs, mut windows, mut short) = (Vec::new(), Vec::new(), dims.clone());
        short[axis] = hop;
        for _ in 0..RUNS {
            let new = Vec::from_iter((0..lines.len() * hop * pitch).map(|_| network.random.i8(..)));
            for (line, new) in lines.iter_mut().zip(new.chunks(hop * pitch)) {
                *line = [&line[new.len()..], new].concat();
            }
            inputs.push(vec![Constant::new(&short, &new).unwrap()]);
            windows.push(vec![Constant::new(&dims, &lines.concat()).unwrap()]);
        }

        let mut options = Options::default();
        (options.hop, options.time_axis, options.target) = (Some(hop), Some(axis), target);
        if seed.is_multiple_of(4) {
            // Just too little for the fastest plan, unless there is no other.
            let fastest = compile(&graph, &options).map_or(0, |program| program.ram_bytes());
            options.ram = Some(fastest.saturating_sub(1));
            options.ram = options.ram.filter(|_| compile(&graph, &options).is_ok());
        }
        let (name, outputs) = (format!("sliding seed {seed}"), evaluate(&graph, &windows));
        Self { name, graph, options, inputs, outputs, tolerance: EXACT }
    }
}
