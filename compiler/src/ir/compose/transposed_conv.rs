//! Transposed convolution, as an ordinary one that the tuned kernels can run.
//!
//! Outputs whose positions are equal modulo the stride use the same taps. So each such phase is a
//! channel of a convolution with stride 1, and interleaving the phases gives the result.

use crate::{
    Result,
    error::{bail, ensure},
    ir::{Conv, ElementType, Graph, Op, PadAxis, Type, Value, WindowAxis},
    limits,
    list::IntoList,
};

/// Tap `k` carries input `i` to output `i · stride + k · dilation − crop`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransposedAxis {
    pub stride: usize,
    pub dilation: usize,
    pub crop: i64,
    /// Cells in the result. Those that no tap reaches hold the bias.
    pub output: usize,
}

/// As [`Conv`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransposedConv {
    pub axes: [TransposedAxis; 2],
    pub groups: usize,
    pub zero_point: i32,
}

/// One axis of the ordinary convolution.
struct Phases {
    window: WindowAxis,
    /// Spreads the filter to `window.size · stride` taps.
    spread: PadAxis,
    /// Interleaved outputs that lie before the result.
    skip: usize,
}

impl TransposedAxis {
    fn phases(&self, input: usize, taps: usize) -> Result<Phases> {
        let sizes = [self.stride, self.dilation, self.output, input, taps];
        ensure!(
            sizes.iter().all(|n| (1..=limits::TENSOR_BYTES).contains(n))
                && self.crop.unsigned_abs() <= limits::TENSOR_BYTES as u64,
            "the sizes, strides and dilations of a transposed convolution must be at least 1, and plausible"
        );
        let (dilation, interior) = match self.stride {
            1 => (self.dilation, 0),
            _ => (1, self.dilation - 1),
        };
        let extent = taps + (taps - 1) * interior;
        let size = extent.div_ceil(self.stride);
        let (stride, reach) = (self.stride as i64, ((size - 1) * dilation) as i64);
        let first = self.crop.div_euclid(stride).min(reach);
        let last = (self.crop + self.output as i64 - 1).div_euclid(stride);
        Ok(Phases {
            window: WindowAxis {
                size,
                stride: 1,
                dilation,
                low: (reach - first) as usize,
                high: (last + 1 - input as i64).max(0) as usize,
            },
            spread: PadAxis { low: 0, high: size * self.stride - extent, interior },
            skip: (self.crop - first * stride) as usize,
        })
    }
}

impl Graph {
    /// Takes `[x: NHWC, filter: OHWI, bias: O]`, of the types that [`Op::Conv`] takes.
    ///
    /// `finish` applies an elementwise epilogue, such as requantisation, to the raw sums. It is
    /// told which output channel each position along their last axis belongs to.
    pub fn transposed_conv(
        &mut self,
        [x, filter, bias]: [Value; 3],
        spec: TransposedConv,
        finish: impl FnOnce(&mut Self, Value, &[usize]) -> Result<Value>,
    ) -> Result<Value> {
        let (&[batch, height, width, _], &[outputs, rows, columns, _]) =
            (self.dims(x), self.dims(filter))
        else {
            bail!("the input and the filter of a transposed convolution must have four dimensions")
        };
        let TransposedConv { axes: [down, across], groups, zero_point } = spec;
        ensure!(
            groups > 0 && outputs > 0 && outputs % groups == 0 && self.dims(bias) == [outputs],
            "{outputs} channels, {groups} groups and a bias of {} do not go together",
            self.ty(bias)
        );
        let phases = [down.phases(height, rows)?, across.phases(width, columns)?];
        let filter = self.filter_by_phase(filter, &spec, &phases)?;
        let (each, count) = (outputs / groups, self.dims(filter)[0]);
        Type::new(ElementType::I64, [count]).check_size()?;
        let channels: Vec<_> =
            (0..count).map(|n| n / (count / groups) * each + n % each).into_list();
        let bias = self.pick(bias, 0, &channels)?;
        let window = [phases[0].window, phases[1].window];
        let sums = self.add(Op::Conv(Conv { window, groups, zero_point }), &[x, filter, bias])?;
        let y = finish(self, sums, &channels)?;

        let (height, width) = (self.dims(sums)[1], self.dims(sums)[2]);
        let y =
            self.reshape(y, &[batch, height, width, groups, down.stride, across.stride, each])?;
        let y = self.transpose(y, &[0, 1, 4, 2, 5, 3, 6])?;
        let y = self.reshape(y, &[batch, height * down.stride, width * across.stride, outputs])?;
        let y = self.slice_axis(y, 1, phases[0].skip, down.output)?;
        self.slice_axis(y, 2, phases[1].skip, across.output)
    }

    /// The ordinary filter, whose output channels run over group, phase and channel in the group.
    fn filter_by_phase(
        &mut self,
        filter: Value,
        spec: &TransposedConv,
        [down, across]: &[Phases; 2],
    ) -> Result<Value> {
        let (outputs, depth) = (self.dims(filter)[0], self.dims(filter)[3]);
        let (rows, columns) = (down.window.size, across.window.size);
        let strides = spec.axes.map(|axis| axis.stride);
        let none = PadAxis::default();
        let filter = self.pad(filter, &[none, down.spread, across.spread, none], 0)?;
        let each = outputs / spec.groups;
        let dims = [spec.groups, each, rows, strides[0], columns, strides[1], depth];
        let filter = self.reshape(filter, &dims)?;
        let filter = self.add(Op::Reverse(vec![2, 4]), &[filter])?;
        let filter = self.transpose(filter, &[0, 3, 5, 1, 2, 4, 6])?;
        self.reshape(filter, &[outputs * strides[0] * strides[1], rows, columns, depth])
    }
}
