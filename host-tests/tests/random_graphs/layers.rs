//! Random networks: convolutions, pools and branches of odd sizes, with some channels dead.

use microfuse_compiler::ElementType::{self, *};

use crate::draft::{Draft, Tensor};

/// Images are `[batch, height, width, channels]`, or else `[batch, channels, height, width]` with
/// each convolution between two transposes.
#[derive(Clone, Copy)]
struct Style {
    channels_first: bool,
    /// Of every quantised image.
    zero_point: i32,
    /// Whether some filters, and some columns of them, are all zero.
    is_pruned: bool,
}

impl Style {
    fn channel_axis(self) -> usize {
        if self.channels_first { 1 } else { 3 }
    }

    /// A list with `spatial` for the height and the width, and `other` for the rest.
    fn axes(self, spatial: [usize; 2], other: usize) -> Vec<usize> {
        let mut axes = vec![other, spatial[0], spatial[1]];
        axes.insert(self.channel_axis(), other);
        axes
    }

    fn spatial_size(self, x: &Tensor) -> [usize; 2] {
        let height = 1 + usize::from(self.channels_first);
        [x.dims[height], x.dims[height + 1]]
    }
}

type Grower = fn(&mut Draft, &Tensor, Style) -> Option<Tensor>;

impl Draft {
    /// A network of `i8` or `f32`. The floats are small whole numbers until a mean divides them.
    pub fn network(&mut self, element: ElementType) -> String {
        let style = Style {
            channels_first: self.one_in(3),
            zero_point: if element == I8 { self.pick(&[-128, -128, 0, 7]) } else { 0 },
            is_pruned: self.rng.bool(),
        };
        let (height, width) = (self.rng.usize(5..=24), self.pick(&[1, 4, 7, 9, 12]));
        let mut dims = style.axes([height, width], self.pick(&[1, 1, 1, 1, 2]));
        dims[style.channel_axis()] = self.pick(&[1, 2, 3, 4, 8]);
        let (mut x, mut outputs) = (self.parameter(element, &dims), Vec::new());
        let layers: [Grower; 10] = [
            Self::any_layer,
            Self::any_layer,
            Self::any_layer,
            Self::any_layer,
            Self::residual,
            Self::residual,
            Self::pool,
            Self::two_branches,
            Self::explicit_padding,
            Self::some_channels,
        ];
        for _ in 0..self.rng.usize(2..=7) {
            x = self.pick(&layers)(self, &x, style).unwrap_or(x);
            if self.one_in(12) {
                outputs.push(x.clone());
            }
        }
        let head = self.rng.bool().then(|| self.head(&x, style)).flatten();
        outputs.push(head.unwrap_or(x));
        format!("graph {}", self.finish(&outputs))
    }

    fn any_layer(&mut self, x: &Tensor, style: Style) -> Option<Tensor> {
        let channels = x.dims[style.channel_axis()];
        let (groups, outputs) = match self.rng.usize(..8) {
            0 | 1 => (channels, channels),
            2 => (channels, 2 * channels),
            3 => (2, 6),
            _ => (1, self.pick(&[1, 3, 4, 5, 8, 12, 16])),
        };
        let size = self.pick(&[[1, 1], [1, 1], [3, 3], [3, 3], [3, 1], [2, 3], [5, 2]]);
        let window = self.window(&size);
        self.layer(x, style, [outputs, size[0], size[1], channels / groups], &window)
    }

    /// Keeps the height and the width.
    fn same_layer(&mut self, x: &Tensor, style: Style, outputs: usize) -> Option<Tensor> {
        let channels = x.dims[style.channel_axis()];
        let depth = if outputs == channels { self.pick(&[1, channels]) } else { channels };
        let (size, half) = self.pick(&[(1, 0), (3, 1)]);
        let window = format!("size=[{size},{size}] low=[{half},{half}] high=[{half},{half}]");
        self.layer(x, style, [outputs, size, size, depth], &window)
    }

    /// A convolution with a filter of shape `dims`, and its activation.
    fn layer(
        &mut self,
        x: &Tensor,
        style: Style,
        dims: [usize; 4],
        window: &str,
    ) -> Option<Tensor> {
        let mut x = Some(x.clone()).filter(|_| dims[3] > 0)?;
        if style.channels_first {
            x = self.add("transpose", &[&x], "axes=[0,2,3,1]")?;
        }
        let filter = self.filter(x.element, dims, style.is_pruned);
        let terms = dims[1] * dims[2] * dims[3];
        let bias = match x.element {
            I8 => self.small(I32, &dims[..1], -20_000, 20_000),
            _ => self.small(F32, &dims[..1], -3, 3),
        };
        let groups = x.dims[3] / dims[3];
        let attributes = format!("{window} groups={groups} zero_point={}", style.zero_point);
        let mut y = self.add("conv", &[&x, &filter, &bias], &attributes)?;
        if x.element == I8 {
            // Keeps most outputs off the clamps, so that a wrong sum shows.
            let shift = -7 - i128::from(terms.ilog2() / 2);
            let channels = &dims[..self.rng.usize(..2)];
            y = self.rescaled(&y, channels, shift, style)?;
        }
        if style.channels_first {
            y = self.add("transpose", &[&y], "axes=[0,3,1,2]")?;
        }
        self.activation(y, style)
    }

    fn filter(&mut self, element: ElementType, dims: [usize; 4], is_pruned: bool) -> Tensor {
        let mut alive = |count| Vec::from_iter((0..count).map(|_| !(is_pruned && self.one_in(3))));
        let (rows, mut columns) = (alive(dims[0]), alive(dims[3]));
        columns[0] |= dims[3] == 1;
        let range = if element == I8 { self.pick(&[-127, -127, -128])..=127 } else { -1..=1 };
        let (count, row) = (dims.iter().product(), dims[1] * dims[2] * dims[3]);
        let weight = |at: usize| match rows[at / row] && columns[at % dims[3]] {
            true => self.rng.i32(range.clone()),
            false => 0,
        };
        let weights: Vec<_> = (0..count).map(weight).collect();
        self.given(element, &dims, &weights)
    }

    fn rescaled(
        &mut self,
        x: &Tensor,
        dims: &[usize],
        shift: i128,
        style: Style,
    ) -> Option<Tensor> {
        let mantissa = self.small(I32, dims, 1 << 30, (1 << 31) - 1);
        let shift = self.small(I32, dims, shift - 1, shift);
        let (zero_point, min) = (style.zero_point, self.pick(&[-128, style.zero_point]));
        let attributes = format!("to=i8 zero_point={zero_point} min={min}");
        self.add("requantize", &[x, &mantissa, &shift], &attributes)
    }

    fn activation(&mut self, mut x: Tensor, style: Style) -> Option<Tensor> {
        if x.element == F32 && self.rng.bool() {
            let mut dims = vec![1; 4 - style.channel_axis()];
            dims[0] = x.dims[style.channel_axis()];
            for op in ["sub", "mul", "add"] {
                let numbers = self.small(F32, &dims, -2, 2);
                x = self.add(op, &[&x, &numbers], "")?;
            }
        }
        if x.element == I8 && self.one_in(8) {
            return self.float_island(&x).map(|y| self.converted(&y, I8));
        }
        if x.element == F32 || self.one_in(4) {
            let (least, greatest) =
                if x.element == F32 { self.pick(&[(0, 6), (-6, 6)]) } else { (-90, 90) };
            for (op, bound) in [("max", least), ("min", greatest)] {
                let bound = self.given(x.element, &[], &[bound]);
                x = self.add(op, &[&x, &bound], "")?;
            }
        }
        Some(x)
    }

    fn residual(&mut self, x: &Tensor, style: Style) -> Option<Tensor> {
        let (channels, mut branch) = (x.dims[style.channel_axis()], x.clone());
        if self.rng.bool() {
            let expanded = self.pick(&[channels, 6, 9]);
            branch = self.same_layer(&branch, style, expanded)?;
        }
        branch = self.same_layer(&branch, style, channels)?;
        if x.element == F32 {
            return self.add("add", &[x, &branch], "");
        }
        let mut multiplier = |shift| [self.rng.i32(1 << 30..), shift - self.rng.i32(0..=1)];
        let (alignments, multiplier) = ([multiplier(-1), multiplier(-1)], multiplier(-18));
        let (zero_point, min) = (style.zero_point, self.pick(&[-128, style.zero_point]));
        let attributes = format!(
            "zero_points=[{zero_point},{zero_point}] headroom=20 alignments={alignments:?} \
             multiplier={multiplier:?} output=[to=i8 input_zero_point=0 input_shift=0 \
             rounding=twice zero_point={zero_point} min={min} max=127]"
        );
        self.add("quantized_add", &[x, &branch], &attributes)
    }

    fn pool(&mut self, x: &Tensor, style: Style) -> Option<Tensor> {
        let (op, size) =
            (self.pick(&["max", "mean"]), self.pick(&[[2, 2], [3, 3], [3, 1], [2, 1]]));
        let window = self.window(&style.axes(size, 1));
        let y = self.add("reduce_window", &[x], &format!("op={op} {window}"))?;
        // A window that sees only padding gives −∞, which later weights would turn into NaN.
        self.activation(y, style)
    }

    fn two_branches(&mut self, x: &Tensor, style: Style) -> Option<Tensor> {
        let first = if self.rng.bool() { self.same_layer(x, style, 4)? } else { x.clone() };
        let second = self.same_layer(x, style, 5)?;
        self.add("concatenate", &[&first, &second], &format!("axis={}", style.channel_axis()))
    }

    fn explicit_padding(&mut self, x: &Tensor, style: Style) -> Option<Tensor> {
        let number = self.pick(&[style.zero_point, style.zero_point, 3]);
        let value = self.given(x.element, &[], &[number]);
        let [low, high] =
            [(); 2].map(|()| style.axes([self.rng.usize(..3), self.rng.usize(..2)], 0));
        let padded = self.add("pad", &[x, &value], &format!("low={low:?} high={high:?}"))?;
        self.pick(&[Self::any_layer, Self::pool])(self, &padded, style)
    }

    fn some_channels(&mut self, x: &Tensor, style: Style) -> Option<Tensor> {
        let (axis, mut start, mut size) = (style.channel_axis(), [0; 4], x.dims.clone());
        size[axis] = size[axis].div_ceil(2);
        start[axis] = self.rng.usize(..=x.dims[axis] - size[axis]);
        self.add("slice", &[x], &format!("start={start:?} size={size:?}"))
    }

    /// A dense layer on the flattened image, or on its mean.
    fn head(&mut self, x: &Tensor, style: Style) -> Option<Tensor> {
        let mut x = x.clone();
        if self.rng.bool() {
            let size = style.axes(style.spatial_size(&x), 1);
            x = self.add("reduce_window", &[&x], &format!("op=mean size={size:?}"))?;
        }
        let (batch, depth) = (x.dims[0], x.count() / x.dims[0]);
        let flat = self.reshaped(&x, &[1, batch, 1, depth]);
        let style = Style { channels_first: false, ..style };
        let units = self.rng.usize(1..=6);
        let scores = self.layer(&flat, style, [units, 1, 1, depth], "size=[1,1]")?;
        let scores = self.reshaped(&scores, &[batch, units]);
        if scores.element == F32 || self.rng.bool() {
            return Some(scores);
        }
        let powers: Vec<_> = (0..20).map(|gap| i32::MAX >> gap).chain([0]).collect();
        self.add("softmax_i8", &[&scores], &format!("axes=[1] to=i8 powers=i32[21] {powers:?}"))
    }
}
