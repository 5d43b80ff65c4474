//! Networks behind a camera, whose results with `input = "rows"` must be those of the whole frame.

use microfuse_compiler::{ElementType, Input, Optimize, Target};
use microfuse_harness::Core;

use super::{Draft, EXACT, Problem, assert_none, check_generated_code, seeds};

/// The lines that make `%v0`, of `i8` and `dims`, from a camera's 16-bit pixels.
fn camera(draft: &mut Draft, dims: &[usize]) -> String {
    let axis = dims.iter().position(|&size| size > 1).unwrap();
    let (rows, kind) = (dims[axis], draft.rng.usize(..6));
    let resized = |size: usize| [&dims[..axis], &[size], &dims[axis + 1..]].concat();
    let along = |value: usize, others: usize| {
        Vec::from_iter((0..dims.len()).map(|it| if it == axis { value } else { others }))
    };
    let (top, bottom, stride) = (draft.rng.usize(..5), draft.rng.usize(..5), draft.rng.usize(1..4));
    let used = if kind < 2 { rows * stride } else { draft.rng.usize(rows.div_ceil(2)..4 * rows) };
    let mut pick = |name: &str, below: usize| {
        // One kind has its rows in no order, and some out of range.
        let stray = if kind == 5 { used + 9 } else { 1 };
        let row = |row| top + (2 * row + 1) * used / (2 * rows) + below + draft.rng.usize(..stray);
        let sources = Vec::from_iter((0..rows).map(row));
        format!(
            "%{name}_rows = constant i32[{rows}] {sources:?}
             %{name} = gather %pixels, %{name}_rows axis={axis} batch=0\n"
        )
    };
    let (start, steps) = (along(top, 0), along(stride, 1));
    let resize = match kind {
        0 => format!("%v0 = slice %pixels start={start:?} size={dims:?} stride={steps:?}"),
        1 => format!(
            "%crop = slice %pixels start={start:?} size={:?}
             %v0 = reduce_window %crop op=max size={steps:?} stride={steps:?}",
            resized(used)
        ),
        2 | 5 => pick("v0", 0),
        _ => pick("upper", 0) + &pick("lower", 1) + "%v0 = sub %upper, %lower",
    };
    format!(
        "%frame = parameter u16{:?}
         %five = constant u16[] [5]
         %green = shr %frame, %five
         %pixels = convert %green to=i8
         {resize}",
        resized(top + used + bottom)
    )
}

impl Problem {
    fn by_rows(seed: u64) -> Self {
        let mut draft = Draft::new(seed);
        let mut text = draft.network(ElementType::I8);
        if !seed.is_multiple_of(4) {
            let first = draft.tensors[0].clone();
            let declaration = format!("%v0 = parameter {}", first.ty());
            text = text.replacen(&declaration, &camera(&mut draft, &first.dims), 1);
        }
        let eighths = draft.rng.usize(..8);
        let mut problem = Self::drawn(format!("rows seed {seed}"), draft, &text, EXACT, true);
        problem.options.input = Input::Rows;
        if seed.is_multiple_of(3) {
            // A budget between the smallest plan and the fastest, on whichever target.
            let bytes = |problem: &Self, optimize| {
                let on = |target| problem.compile(optimize, target).unwrap().ram_bytes();
                on(Target::Portable).max(on(Target::Dsp { fpu: true }))
            };
            problem.options.ram = Some(1 << 20);
            let [least, most] = [Optimize::Ram, Optimize::Speed].map(|it| bytes(&problem, it));
            problem.options.ram = Some(least + (most - least) * eighths / 8);
        }
        problem
    }
}

/// The compiler replays each plan, and fails if a row is not where it is read.
#[test]
fn every_plan_for_rows_is_sound() {
    let failure = |problem: Problem| {
        let why = problem.compile(Optimize::Ram, Target::Dsp { fpu: true }).err()?;
        Some(format!("{}: {why}", problem.name))
    };
    assert_none(&Vec::from_iter(seeds(0..32).map(Problem::by_rows).filter_map(failure)));
}

#[test]
fn generated_code_for_rows_agrees_on_the_host() {
    check_generated_code(seeds(0..16).map(Problem::by_rows), Core::Host, Target::Portable);
}

#[test]
#[ignore = "needs QEMU; host-tests/run runs it"]
fn generated_code_for_rows_agrees_on_cortex_m4() {
    check_generated_code(seeds(24..36).map(Problem::by_rows), Core::M4, Target::Dsp { fpu: true });
}
