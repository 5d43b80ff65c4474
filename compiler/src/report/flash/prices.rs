//! Reads `prices.tsv`: tables with a line of headings each, and an empty line between two.

use std::{collections::HashMap, sync::LazyLock};

const TABLES: &str = include_str!("prices.tsv");

/// Each line of prices, and the headings over it.
fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut headings = None;
    TABLES.lines().filter(|line| !line.starts_with('#')).filter_map(move |line| {
        let row = headings.zip(Some(line)).filter(|_| !line.is_empty());
        headings = headings.or(Some(line)).filter(|_| !line.is_empty());
        row
    })
}

static PRICES: LazyLock<HashMap<(&str, &str), usize>> = LazyLock::new(|| {
    let cells = rows().flat_map(|(headings, row)| {
        let name = row.split('\t').next().unwrap_or_default();
        let prices = row.split('\t').skip(1).map(|cell| cell.parse().expect("a price is a number"));
        headings.split('\t').skip(1).map(move |column| (name, column)).zip(prices)
    });
    cells.collect()
});

/// In bytes.
pub(super) fn of(row: &'static str, column: &'static str) -> usize {
    PRICES[&(row, column)]
}

/// The names of the rows that have a price in `column`.
pub(super) fn rows_with(column: &'static str) -> impl Iterator<Item = &'static str> {
    PRICES.keys().filter(move |key| key.1 == column).map(|key| key.0)
}
