//! One picture with a row for each kernel: the graph on the left, and the arena on the right.

use std::fmt::{self, Write};

use microfuse_compiler::unstable::{Kernel, OccupantKind, Report, thousands};

use super::html::escaped;
use crate::text::plain;

// The layout, in pixels.
const WIDTH: usize = 1100;
const HEADER: usize = 64;
const ROW: usize = 52;
const BOX_HEIGHT: usize = 38;
const BOX_LEFT: usize = 64;
const BOX_WIDTH: usize = 440;
const ARENA_LEFT: usize = 540;
const ARENA_WIDTH: usize = 550;

/// Characters that fit across a kernel's box.
const LABEL_LENGTH: usize = 58;

/// Each kind of occupant, with its class in the style sheet and its name in the legend.
const KINDS: [(OccupantKind, &str, &str); 5] = [
    (OccupantKind::Input, "input", "input"),
    (OccupantKind::Tensor, "tensor", "tensor"),
    (OccupantKind::Line, "line", "line buffer"),
    (OccupantKind::Scratch, "scratch", "scratch"),
    (OccupantKind::State, "state", "state"),
];

fn top(kernel: usize) -> usize {
    HEADER + kernel * ROW
}

pub fn draw(page: &mut String, report: &Report) -> fmt::Result {
    let height = top(report.kernels.len().max(1));
    writeln!(
        page,
        r#"<div class="wide"><svg width="{WIDTH}" height="{height}" role="img" aria-label="The kernels, and the memory that is in use during each">
<marker id="arrow" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto"><path class="muted" d="M0 0L6 3L0 6z"/></marker>"#
    )?;
    let mut first = 0;
    for pass in report.kernels.chunk_by(|a, b| a.pass == b.pass) {
        if pass.len() > 1 {
            let (y, height) = (top(first) + 2, pass.len() * ROW - 4);
            writeln!(
                page,
                r#"<rect class="band" y="{y}" width="{}" height="{height}" rx="6"/>"#,
                ARENA_LEFT - 16
            )?;
        }
        first += pass.len();
    }
    for (number, kernel) in report.kernels.iter().enumerate() {
        node(page, number, kernel)?;
        kernel.inputs.iter().try_for_each(|&source| edge(page, source, number))?;
    }
    legend(page)?;
    arena(page, report, height)?;
    writeln!(page, "</svg></div>")
}

fn node(page: &mut String, number: usize, kernel: &Kernel) -> fmt::Result {
    let (x, y) = (BOX_LEFT + 8, top(number) + (ROW - BOX_HEIGHT) / 2);
    let heading = format!("{number}  {} → {}", kernel.code_path, kernel.output);
    let operators = kernel.operators.join(", ");
    writeln!(
        page,
        r#"<g><title>{}</title><rect class="kernel" x="{BOX_LEFT}" y="{y}" width="{BOX_WIDTH}" height="{BOX_HEIGHT}" rx="4"/><text x="{x}" y="{}">{}</text><text class="muted" x="{x}" y="{}">{}</text></g>"#,
        escaped(&format!("{heading}: {operators}")),
        y + 16,
        label(&heading),
        y + 31,
        label(&operators),
    )
}

fn label(text: &str) -> String {
    let text = plain(text);
    match text.char_indices().nth(LABEL_LENGTH) {
        Some((end, _)) => escaped(&text[..end]) + "…",
        None => escaped(&text),
    }
}

/// Straight down between neighbours, and otherwise round the left, wider for a longer way.
fn edge(page: &mut String, from: usize, to: usize) -> fmt::Result {
    let (start, end) = (top(from) + ROW / 2, top(to) + ROW / 2);
    if to == from + 1 {
        let (x, y) = (BOX_LEFT + BOX_WIDTH / 2, start + BOX_HEIGHT / 2);
        return writeln!(page, r#"<path class="edge" d="M{x} {y}v{}"/>"#, ROW - BOX_HEIGHT);
    }
    let x = BOX_LEFT.saturating_sub(16 + 8 * to.abs_diff(from));
    writeln!(
        page,
        r#"<path class="edge" d="M{BOX_LEFT} {start}C{x} {start} {x} {end} {BOX_LEFT} {end}"/>"#
    )
}

fn legend(page: &mut String) -> fmt::Result {
    let mut x = ARENA_LEFT;
    for (_, class, name) in KINDS {
        writeln!(
            page,
            r#"<rect class="{class}" x="{x}" y="12" width="12" height="12"/><text x="{}" y="22">{name}</text>"#,
            x + 17
        )?;
        x += 40 + 7 * name.len();
    }
    Ok(())
}

fn arena(page: &mut String, report: &Report, height: usize) -> fmt::Result {
    let scale = ARENA_WIDTH as f64 / report.ram_bytes.max(1) as f64;
    let left = |byte: usize| ARENA_LEFT as f64 + byte as f64 * scale;
    for (halves, anchor, unit) in [(0, "start", ""), (1, "middle", ""), (2, "end", " bytes")] {
        let byte = report.ram_bytes * halves / 2;
        writeln!(
            page,
            r#"<path class="grid" d="M{x:.1} {}V{height}"/><text class="muted" x="{x:.1}" y="{}" text-anchor="{anchor}">{}{unit}</text>"#,
            HEADER - 8,
            HEADER - 14,
            thousands(byte),
            x = left(byte),
        )?;
    }
    // An output may start on bytes that its kernel has yet to read, so earlier occupants go on top.
    let mut occupants: Vec<_> = report.occupants.iter().rev().collect();
    occupants.sort_by_key(|occupant| occupant.kind == OccupantKind::Scratch);
    for occupant in occupants {
        let (_, class, name) =
            KINDS.into_iter().find(|kind| kind.0 == occupant.kind).ok_or(fmt::Error)?;
        writeln!(
            page,
            r#"<rect class="{class}" x="{:.1}" y="{}" width="{:.1}" height="{}"><title>{name}: {} bytes from {}</title></rect>"#,
            left(occupant.bytes.start),
            top(occupant.kernels.start),
            (occupant.bytes.len() as f64 * scale).max(1.5),
            occupant.kernels.len() * ROW,
            thousands(occupant.bytes.len()),
            thousands(occupant.bytes.start),
        )?;
    }
    Ok(())
}
