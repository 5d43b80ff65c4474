//! `microfuse inspect`

mod diagram;
mod html;
mod json;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use microfuse_compiler::{
    Graph, Port,
    unstable::{Report, inputs, report, thousands},
};

use crate::{
    model::{Compilation, Model},
    text::{plain, table},
};

#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    model: Model,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Add each fusion decision, with its reason
    #[arg(long)]
    explain: bool,
    /// Also write a page with the fused graph and the arena over time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    compilation: Compilation,
}

impl Inspect {
    pub fn execute(&self, out: &mut String) -> Result<()> {
        let graph = self.model.import()?;
        let program = self.compilation.compile(&graph)?;
        let summary = Summary {
            model: self.model.path.display().to_string(),
            target: &self.compilation.target,
            inputs: inputs(&program),
            graph: &graph,
            report: report(&program),
        };
        if let Some(path) = &self.html {
            fs::write(path, html::page(&summary)?)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        *out = match self.json {
            true => format!("{:#}\n", json::document(&summary, self.explain)),
            false => summary.text(self.explain),
        };
        Ok(())
    }
}

/// All that is shown, with the cells that the terminal and the page share.
struct Summary<'a> {
    model: String,
    target: &'a str,
    inputs: Vec<Port>,
    graph: &'a Graph,
    report: &'a Report,
}

const PORT_COLUMNS: [&str; 5] = ["tensor", "name", "type", ">scale", ">zero point"];
const KERNEL_COLUMNS: [&str; 6] =
    [">kernel", ">pass", "code path", "output", ">est. cycles", "operators"];
const DECISION_COLUMNS: [&str; 4] = ["operation", "fused", "reason", "from"];

impl Summary<'_> {
    fn text(&self, explain: bool) -> String {
        let totals =
            self.totals().into_iter().map(|(name, figure)| format!("{name:<8} {figure}\n"));
        let mut parts = vec![
            format!("{} for {}\n", plain(&self.model), plain(self.target)),
            table(PORT_COLUMNS, self.ports()),
            totals.collect(),
            table(KERNEL_COLUMNS, self.kernels()),
        ];
        parts.extend(explain.then(|| table(DECISION_COLUMNS, self.decisions())));
        parts.join("\n")
    }

    fn totals(&self) -> Vec<(&'static str, String)> {
        let (report, bytes) = (self.report, |count| format!("{} bytes", thousands(count)));
        let state =
            format!("{} of that RAM, kept from one run to the next", bytes(report.state_bytes));
        let mut totals = vec![("RAM", bytes(report.ram_bytes))];
        totals.extend((report.state_bytes > 0).then_some(("State", state)));
        totals.extend([
            ("Weights", bytes(report.weight_bytes)),
            ("Flash", format!("about {}, with code", bytes(report.estimated_flash_bytes()))),
            ("MACs", thousands(report.macs as usize)),
        ]);
        if let Some(end) = &report.end_of_reuse {
            let advice = end
                .better_hop
                .map(|hop| format!("; a hop of {hop} gets past it"))
                .unwrap_or_default();
            totals.push((
                "Reuse",
                format!("ends at {}: {}{advice}", plain(&end.operator), end.reason),
            ));
        }
        totals
    }

    fn ports(&self) -> impl Iterator<Item = [String; 5]> {
        let rows = |side: &'static str, ports: Vec<Port>| {
            ports.into_iter().enumerate().map(move |(number, port)| {
                let numbers = port
                    .quantization
                    .map(|by| (by.scale().to_string(), by.zero_point().to_string()));
                let (scale, zero_point) = numbers.unwrap_or_default();
                [format!("{side} {number}"), port.name, port.ty.to_string(), scale, zero_point]
            })
        };
        rows("input", self.inputs.clone()).chain(rows("output", self.graph.outputs()))
    }

    /// A row for each kernel, and one more for each further operator that is fused into it.
    fn kernels(&self) -> impl Iterator<Item = [String; 6]> {
        self.report.kernels.iter().enumerate().flat_map(|(number, kernel)| {
            let mut rows = vec![[
                number.to_string(),
                kernel.pass.to_string(),
                kernel.code_path.clone(),
                kernel.output.clone(),
                thousands(kernel.estimated_cycles as usize),
                kernel.operators.first().cloned().unwrap_or_default(),
            ]];
            for operator in kernel.operators.iter().skip(1) {
                rows.push(["", "", "", "", "", operator].map(str::to_owned));
            }
            rows
        })
    }

    fn decisions(&self) -> impl Iterator<Item = [String; 4]> {
        self.report.decisions.iter().map(|decision| {
            [
                decision.operation.clone(),
                if decision.is_fused { "yes" } else { "no" }.to_owned(),
                decision.reason.to_owned(),
                decision.operator.clone().unwrap_or_default(),
            ]
        })
    }
}
