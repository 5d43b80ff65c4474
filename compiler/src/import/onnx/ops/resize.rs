//! Resizing, one axis at a time, by tables of sources and weights made at build time.

use super::prelude::*;
use crate::list::IntoList;

/// Taps in the table for one axis, far above any picture that a microcontroller holds.
const MOST_TAPS: f64 = 1e6;

#[derive(Clone, Copy, PartialEq)]
enum Filter {
    Nearest,
    Linear,
    Cubic,
}

#[derive(Clone, Copy, PartialEq)]
enum Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    HalfPixelForNearest,
    AlignCorners,
    Asymmetric,
    CropAndResize,
}

/// How one axis changes.
#[derive(Clone, Copy)]
struct Stretch {
    axis: usize,
    input: usize,
    output: usize,
    scale: f64,
    /// The part of the input that is kept, from 0 to 1.
    region: [f64; 2],
}

struct Method {
    filter: Filter,
    mapping: Mapping,
    /// To the nearest cell, where an axis grows and where it shrinks.
    rounds: [fn(f64) -> f64; 2],
    cubic_slope: f64,
    antialias: bool,
    exclude_outside: bool,
}

/// `Resize`, and `Upsample`, which is its form before opset 11.
pub(crate) fn resize(g: &mut Graph, c: &OperatorCall) -> Result<Value> {
    let (mut x, method) = (c.input(0)?, Method::new(c)?);
    let (element, outside) = (g.element(x), c.float("extrapolation_value", 0.0)?);
    let interpolates_integers = method.filter != Filter::Nearest && !element.is_float();
    if interpolates_integers {
        x = g.convert(x, F32)?;
    }
    let (stretches, mut masks) = (stretches(g, c, method.mapping)?, Vec::new());
    check_sizes(g.ty(x), &stretches, &method)?;
    for stretch in stretches {
        let positions: Vec<_> =
            (0..stretch.output).map(|cell| method.position(&stretch, cell as f64)).into_list();
        x = method.apply(g, x, &stretch, &positions)?;
        if method.mapping == Mapping::CropAndResize {
            let mut dims = vec![1; g.rank(x)];
            dims[stretch.axis] = stretch.output;
            let is_inside = |position| (0.0..=(stretch.input - 1) as f64).contains(position);
            masks.push(g.constant(Tensor::new(Bool, &dims, positions.iter().map(is_inside))?));
        }
    }
    let outside = g.scalar(g.element(x), outside);
    x = masks.into_iter().try_fold(x, |x, is_inside| g.select(is_inside, x, outside))?;
    if interpolates_integers {
        x = g.unary(UnaryOp::RoundEven, x)?;
    }
    g.convert(x, element)
}

/// Refuses a result or a table that is too large, before any table is made.
fn check_sizes(x: &Type, stretches: &[Stretch], method: &Method) -> Result<()> {
    let mut dims = x.dims().to_vec();
    for stretch @ &Stretch { axis, input, output, .. } in stretches {
        ensure!(input > 0, "axis {axis} of {x} is empty");
        ensure!(
            output as f64 * method.reach(stretch) < MOST_TAPS,
            "resizing {input} cells to {output} is over the limit of {MOST_TAPS} weights for an axis"
        );
        dims[axis] = output;
    }
    Type::new(x.element, dims).check_size()
}

fn stretches(g: &Graph, c: &OperatorCall, mapping: Mapping) -> Result<Vec<Stretch>> {
    let dims = g.dims(c.input(0)?);
    let axes = c.axes_or_all(dims.len())?;
    let list = |index| -> Result<_> {
        Ok(c.optional_constant(g, index)?.map_or(Vec::new(), |list| list.floats()))
    };
    let (scales, sizes) = match c.floats("scales") {
        Some(scales) => (scales.to_vec(), Vec::new()),
        None if c.opset() < 11 => (list(1)?, Vec::new()),
        None => (list(2)?, list(3)?),
    };
    let count = axes.len();
    let region = if mapping == Mapping::CropAndResize {
        list(1)?
    } else {
        [vec![0.0; count], vec![1.0; count]].concat()
    };
    ensure!(
        [(count, 0), (0, count)].contains(&(scales.len(), sizes.len()))
            && region.len() == 2 * count,
        "it takes either scales or sizes, one for each of {count} axes"
    );
    ensure!(region.iter().all(|bound| bound.is_finite()), "its region {region:?} is not finite");
    let ratios = axes.iter().zip(&sizes).map(|(&axis, size)| size / dims[axis] as f64);
    let policies = [
        ("stretch", None),
        ("not_larger", ratios.clone().reduce(f64::min)),
        ("not_smaller", ratios.reduce(f64::max)),
    ];
    let common = c.choice("keep_aspect_ratio_policy", &policies)?;
    let stretch = |(n, &axis): (usize, &usize)| {
        let input = dims[axis] as f64;
        let (scale, output) = match (scales.get(n), common) {
            // In `f32`, where 10 · 0.7 is 7, as runtimes have it.
            (Some(&scale), _) => (scale, f64::from((input * scale) as f32)),
            (None, Some(scale)) => (scale, (input * scale).round()),
            (None, None) => (sizes[n] / input, sizes[n]),
        };
        ensure!(scale.is_finite() && output >= 1.0, "it cannot resize axis {axis} by {scale}");
        Ok(Stretch {
            axis,
            input: dims[axis],
            output: size_of(output as i64)?,
            scale,
            region: [region[n], region[count + n]],
        })
    };
    let mut stretches: Vec<_> = axes.iter().enumerate().map(stretch).into_list::<Result<_>>()?;
    stretches.retain(|stretch| stretch.scale != 1.0 || stretch.region != [0.0, 1.0]);
    Ok(stretches)
}

impl Method {
    fn new(c: &OperatorCall) -> Result<Self> {
        use Mapping::*;
        let mappings = [
            ("half_pixel", HalfPixel),
            ("half_pixel_symmetric", HalfPixelSymmetric),
            ("pytorch_half_pixel", PytorchHalfPixel),
            ("tf_half_pixel_for_nn", HalfPixelForNearest),
            ("align_corners", AlignCorners),
            ("asymmetric", Asymmetric),
            ("tf_crop_and_resize", CropAndResize),
        ];
        type Rounding = fn(f64) -> f64;
        let roundings: [(_, Rounding); 4] = [
            ("round_prefer_floor", |x| (x - 0.5).ceil()),
            ("round_prefer_ceil", |x| (x + 0.5).floor()),
            ("floor", f64::floor),
            ("ceil", f64::ceil),
        ];
        let is_old = c.opset() < 11;
        Ok(Self {
            filter: c.choice(
                "mode",
                &[
                    ("nearest", Filter::Nearest),
                    ("linear", Filter::Linear),
                    ("cubic", Filter::Cubic),
                ],
            )?,
            mapping: if is_old {
                Asymmetric
            } else {
                c.choice("coordinate_transformation_mode", &mappings)?
            },
            rounds: match is_old {
                true => [f64::floor, f64::ceil],
                false => [c.choice("nearest_mode", &roundings)?; 2],
            },
            cubic_slope: c.float("cubic_coeff_a", -0.75)?,
            antialias: c.flag("antialias", false)?,
            exclude_outside: c.flag("exclude_outside", false)?,
        })
    }

    /// Where in the input an output `cell` lies.
    fn position(&self, stretch: &Stretch, cell: f64) -> f64 {
        let (input, output, scale) = (stretch.input as f64, stretch.output as f64, stretch.scale);
        let ([start, end], is_single) = (stretch.region, stretch.output == 1);
        let centred = (cell + 0.5) / scale - 0.5;
        let position = match self.mapping {
            Mapping::PytorchHalfPixel | Mapping::AlignCorners if is_single => 0.0,
            Mapping::HalfPixel | Mapping::PytorchHalfPixel => centred,
            Mapping::HalfPixelSymmetric => centred + (input - output / scale) / 2.0,
            Mapping::HalfPixelForNearest => centred + 0.5,
            Mapping::AlignCorners => cell * (input - 1.0) / (output - 1.0),
            Mapping::Asymmetric => cell / scale,
            Mapping::CropAndResize if is_single => (start + end) / 2.0 * (input - 1.0),
            Mapping::CropAndResize => {
                (start + cell * (end - start) / (output - 1.0)) * (input - 1.0)
            }
        };
        // Scales are `f32`. Any finer, and a position that is meant to be whole falls just short.
        f64::from(position as f32)
    }

    /// How much wider than usual the filter is.
    fn widening(&self, stretch: &Stretch) -> f64 {
        if self.antialias { stretch.scale.recip().max(1.0) } else { 1.0 }
    }

    /// The distance, in input cells, at which the filter ends.
    fn reach(&self, stretch: &Stretch) -> f64 {
        self.widening(stretch) * if self.filter == Filter::Cubic { 2.0 } else { 1.0 }
    }

    fn weight(&self, distance: f64) -> f64 {
        let (x, a) = (distance.abs(), self.cubic_slope);
        match self.filter {
            Filter::Cubic if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            Filter::Cubic if x < 2.0 => a * (((x - 5.0) * x + 8.0) * x - 4.0),
            _ => (1.0 - x).max(0.0),
        }
    }

    fn apply(
        &self,
        g: &mut Graph,
        x: Value,
        stretch: &Stretch,
        positions: &[f64],
    ) -> Result<Value> {
        let last = stretch.input - 1;
        if self.filter == Filter::Nearest {
            let round = self.rounds[usize::from(stretch.scale < 1.0)];
            let source = |&position| (round(position) as usize).min(last);
            return g.pick(x, stretch.axis, &positions.iter().map(source).into_list::<Vec<_>>());
        }
        let (reach, widening) = (self.reach(stretch), self.widening(stretch));
        let taps = |position: &f64| {
            let position = position.clamp(-reach, last as f64 + reach);
            let cells = (position - reach).floor() as i64 + 1..(position + reach).ceil() as i64;
            let cells =
                cells.filter(|cell| !self.exclude_outside || (0..=last as i64).contains(cell));
            let tap = |cell: i64| {
                (
                    cell.clamp(0, last as i64) as usize,
                    self.weight((cell as f64 - position) / widening),
                )
            };
            let taps: Vec<_> = cells.map(tap).into_list();
            let total: f64 = taps.iter().map(|tap| tap.1).sum();
            taps.into_iter().map(|(cell, weight)| (cell, weight / total)).into_list()
        };
        g.resample(x, stretch.axis, &positions.iter().map(taps).into_list::<Vec<_>>())
    }
}
