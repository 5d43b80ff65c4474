//! Operations that combine many elements into each result.

use super::{ScalarFunction, movement::along, scalar};
use crate::{Result, ir::*, list::IntoList};

/// The flat index at which each result starts, and the offsets from there of its terms.
fn starts_and_terms(dims: &[usize], axes: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let kept: Vec<_> = (0..dims.len()).filter(|axis| !axes.contains(axis)).into_list();
    (along(dims, &kept), along(dims, axes))
}

fn combine(op: BinaryOp, element: ElementType, terms: impl Iterator<Item = Scalar>) -> Scalar {
    let identity = op.identity(element).unwrap_or(Scalar::Int(0));
    terms.fold(identity, |total, term| scalar::binary(op, total, term, element))
}

pub(super) fn reduce(op: BinaryOp, axes: &[usize], x: &Tensor, ty: &Type) -> Result<Tensor> {
    let (starts, terms) = starts_and_terms(x.dims(), axes);
    let result = |start| combine(op, ty.element, terms.iter().map(|term| x.get(start + term)));
    Tensor::new(ty.element, ty.dims(), starts.into_iter().map(result))
}

pub(super) fn fold(
    axes: &[usize],
    body: &Graph,
    operands: &[Tensor],
    types: &[Type],
) -> Result<Vec<Tensor>> {
    let (inputs, initial) = operands.split_at(types.len());
    let (starts, terms) = starts_and_terms(inputs[0].dims(), axes);
    let initial: Vec<_> = initial.iter().map(|tensor| tensor.get(0)).into_list();
    let mut function = ScalarFunction::new(body);
    let accumulate = |start| {
        terms.iter().fold(initial.clone(), |mut arguments, term| {
            arguments.extend(inputs.iter().map(|input| input.get(start + term)));
            function.call(&arguments).to_vec()
        })
    };
    let results: Vec<_> = starts.into_iter().map(accumulate).into_list();
    let column = |(number, ty): (usize, &Type)| {
        Tensor::new(ty.element, ty.dims(), results.iter().map(|all| all[number]))
    };
    types.iter().enumerate().map(column).into_list()
}

pub(super) fn reduce_window(
    op: WindowOp,
    window: &[WindowAxis],
    x: &Tensor,
    ty: &Type,
) -> Result<Tensor> {
    let (step, wide) = op.step(ty.element);
    let (input_steps, output_steps) = (strides(x.dims()), strides(ty.dims()));
    let result = |index: usize| {
        let mut cells = vec![0];
        for (axis, slide) in window.iter().enumerate() {
            let position = index / output_steps[axis] % ty.dims()[axis];
            let inside =
                (0..slide.size).filter_map(|tap| slide.cell(position, tap, x.dims()[axis]));
            let offsets: Vec<_> = inside.map(|cell| cell * input_steps[axis]).into_list();
            cells = cells
                .iter()
                .flat_map(|base| offsets.iter().map(move |offset| base + offset))
                .into_list();
        }
        let total = combine(step, wide, cells.iter().map(|&cell| x.get(cell)));
        let divide = if wide.is_float() { BinaryOp::Div } else { BinaryOp::DivRounded };
        match op {
            WindowOp::Mean => {
                scalar::binary(divide, total, Scalar::from(cells.len().max(1)).cast(wide), wide)
            }
            _ => total,
        }
    };
    Tensor::new(ty.element, ty.dims(), (0..ty.count()).map(result))
}

/// Two tensors, widened so that sums of their products are quick. Floats are summed as `f64`.
enum Factors {
    Ints(Vec<i64>, Vec<i64>),
    Floats(Vec<f64>, Vec<f64>),
}

impl Factors {
    fn new(a: &Tensor, b: &Tensor, zero_point: i32) -> Self {
        match a.element().is_float() {
            true => Self::Floats(a.floats(), b.floats()),
            false => Self::Ints(
                a.ints().iter().map(|x| x.wrapping_sub(zero_point.into())).into_list(),
                b.ints(),
            ),
        }
    }

    /// `initial + Σ a[starts.0 + term.0] · b[starts.1 + term.1]`
    fn sum(&self, initial: Scalar, starts: (usize, usize), terms: &[(usize, usize)]) -> Scalar {
        match self {
            Self::Ints(a, b) => {
                let (a, b, mut sum) = (a.as_slice(), b.as_slice(), initial.int() as i64);
                for term in terms {
                    sum = sum.wrapping_add(a[starts.0 + term.0].wrapping_mul(b[starts.1 + term.1]));
                }
                sum.into()
            }
            Self::Floats(a, b) => {
                let (a, b, mut sum) = (a.as_slice(), b.as_slice(), initial.float());
                for term in terms {
                    sum += a[starts.0 + term.0] * b[starts.1 + term.1];
                }
                sum.into()
            }
        }
    }
}

pub(super) fn dot(axes: &DotAxes, a: &Tensor, b: &Tensor, ty: &Type) -> Result<Tensor> {
    let pairs = |[left, right]: &[Vec<usize>; 2]| -> Vec<_> {
        along(a.dims(), left).into_iter().zip(along(b.dims(), right)).into_list()
    };
    let (factors, terms) = (Factors::new(a, b, 0), pairs(&axes.contracting));
    let rows = along(a.dims(), &axes.free(0, a.dims().len()));
    let columns = along(b.dims(), &axes.free(1, b.dims().len()));
    let mut sums = Vec::with_capacity(ty.count());
    for batch in pairs(&axes.batch) {
        for row in &rows {
            let sum =
                |column| factors.sum(Scalar::Int(0), (batch.0 + row, batch.1 + column), &terms);
            sums.extend(columns.iter().map(sum));
        }
    }
    Tensor::new(ty.element, ty.dims(), sums)
}

pub(super) fn convolve(conv: &Conv, operands: &[Tensor], ty: &Type) -> Result<Tensor> {
    let (x, filter) = (&operands[0], &operands[1]);
    let (input, output, depth) = (x.dims(), ty.dims(), filter.dims()[3]);
    let [vertical, horizontal] = conv.window;
    let factors = Factors::new(x, filter, conv.zero_point);
    let bias: Vec<_> = operands[2].scalars().into_list();
    let mut sums = Vec::with_capacity(ty.count());
    for pixel in 0..output[0] * output[1] * output[2] {
        let (image, y, x) =
            (pixel / output[2] / output[1], pixel / output[2] % output[1], pixel % output[2]);
        let mut terms = Vec::new();
        for tap in 0..vertical.size * horizontal.size {
            let row = vertical.cell(y, tap / horizontal.size, input[1]);
            if let Some((row, column)) =
                row.zip(horizontal.cell(x, tap % horizontal.size, input[2]))
            {
                let cell = ((image * input[1] + row) * input[2] + column) * input[3];
                terms.extend((0..depth).map(|channel| (cell + channel, tap * depth + channel)));
            }
        }
        for (channel, &bias) in bias.iter().enumerate() {
            let group = channel / (output[3] / conv.groups);
            let starts = (group * depth, channel * vertical.size * horizontal.size * depth);
            sums.push(factors.sum(bias, starts, &terms));
        }
    }
    Tensor::new(ty.element, output, sums)
}
