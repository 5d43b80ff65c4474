//! How a window slides over an image.

use fastrand::Rng;

use crate::trial::pick;

/// Each pair is `[vertical, horizontal]`.
#[derive(Clone, Copy)]
pub struct Window {
    pub input: [usize; 2],
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub low: [usize; 2],
    pub high: [usize; 2],
}

impl Window {
    /// No padding, and every step 1.
    pub const fn valid(input: [usize; 2], size: [usize; 2]) -> Self {
        Window { input, size, stride: [1; 2], dilation: [1; 2], low: [0; 2], high: [0; 2] }
    }

    /// Padded as TFLite's `SAME`.
    pub fn same(input: [usize; 2], size: [usize; 2], stride: [usize; 2]) -> Self {
        let mut window = Window { stride, ..Window::valid(input, size) };
        window.pad_same();
        window
    }

    fn extent(&self, axis: usize) -> usize {
        (self.size[axis] - 1) * self.dilation[axis] + 1
    }

    fn pad_same(&mut self) {
        for axis in 0..2 {
            let last = (self.input[axis] - 1) / self.stride[axis] * self.stride[axis];
            let padding = (last + self.extent(axis)).saturating_sub(self.input[axis]);
            (self.low[axis], self.high[axis]) = (padding / 2, padding.div_ceil(2));
        }
    }

    /// Mostly the windows that networks have, and sometimes any at all. Those for pooling are not
    /// dilated, and see at least one cell of the input.
    pub fn random(random: &mut Rng, pooling: bool) -> Self {
        let any = [random.usize(1..=5), random.usize(1..=5)];
        let size = pick(
            random,
            &[[3, 3], [3, 3], [3, 3], [5, 5], [2, 2], [any[0] + 2, 1], [1, any[1] + 2], any, any],
        );
        let input =
            size.map(|size| if size == 1 && random.bool() { 1 } else { random.usize(1..=11) });
        let mut window = Window::valid(input, size);
        let any = [random.usize(1..=3), random.usize(1..=3)];
        window.stride = pick(random, &[[1, 1], [1, 1], [2, 2], any]);
        if !pooling && random.u8(..5) == 0 {
            window.dilation = [random.usize(1..=3), random.usize(1..=3)];
        }
        match random.u8(..4) {
            0 => {}
            1 => {
                let most = [0, 1].map(|axis| window.extent(axis) - usize::from(pooling));
                [window.low, window.high] =
                    [(); 2].map(|()| most.map(|most| random.usize(..=most)));
            }
            _ => window.pad_same(),
        }
        for axis in 0..2 {
            let least = window.extent(axis).saturating_sub(window.low[axis] + window.high[axis]);
            if window.input[axis] < least {
                window.input[axis] += least - 1;
            }
        }
        window
    }

    /// The attributes of an operation, with `around` unit axes on each side of these two.
    pub fn attributes(&self, around: usize) -> String {
        let lists = [
            ("size", self.size, 1),
            ("stride", self.stride, 1),
            ("dilation", self.dilation, 1),
            ("low", self.low, 0),
            ("high", self.high, 0),
        ];
        let lists = lists.map(|(key, pair, unit)| {
            let side = vec![unit; around];
            format!("{key}={:?}", [&side[..], &pair, &side].concat()).replace(' ', "")
        });
        lists.join(" ")
    }
}
