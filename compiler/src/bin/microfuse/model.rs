//! The arguments that name a model and say how to compile it. They mirror the macro's options.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use microfuse_compiler::{
    Graph, Math, Optimize, Options, Program, State, Target, compile, unstable::parse_size,
};

#[derive(Args)]
pub struct Model {
    /// A .tflite, .onnx or StableHLO .mlir file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// One shape for each input, as in '[[1, 49, 10]]'
    #[arg(long, value_name = "SHAPES", value_parser = shapes)]
    input_shapes: Option<Shapes>,
    /// Which entry point of a TFLite file to compile, if it has several
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// Whether a fused LSTM starts each run where the last one ended, or from zero
    #[arg(long, value_parser = ["keep", "reset"])]
    state: Option<String>,
    /// The most trips of a loop for which no bound can be proved
    #[arg(long, value_name = "COUNT")]
    max_trips: Option<usize>,
}

/// An alias, because clap takes a field written as a `Vec` for a repeated flag.
type Shapes = Vec<Vec<usize>>;

fn shapes(text: &str) -> Result<Shapes, &'static str> {
    serde_json::from_str(text)
        .map_err(|_| "expected one list for each input, as in '[[1, 49, 10]]'")
}

impl Model {
    pub fn import(&self) -> Result<Graph> {
        let mut options = Options::default();
        options.input_shapes = self.input_shapes.clone();
        options.signature = self.signature.clone();
        options.state = (self.state.as_deref())
            .map(|state| if state == "keep" { State::Keep } else { State::Reset });
        options.max_trips = self.max_trips;
        Ok(Graph::import_with(&self.path, &options)?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compilation")]
pub struct Compilation {
    /// The Rust target. For a Cortex-M55 or M85, add '--kernels helium'
    #[arg(long, value_name = "TRIPLE", default_value = "thumbv7em-none-eabihf")]
    pub target: String,
    /// Override the kernels that a Cortex-M target would get
    #[arg(long)]
    kernels: Option<Kernels>,
    /// Which to favour, where speed and RAM pull apart
    #[arg(long, default_value = "speed", value_parser = ["speed", "ram"])]
    optimize: String,
    /// The budget for RAM, as in 24KiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    ram: Option<usize>,
    /// The budget for weights and tables, as in 128KiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    flash: Option<usize>,
    /// How functions of f32 are computed
    #[arg(long, default_value = "precise", value_parser = ["precise", "fast"])]
    math: String,
    /// Generate the self_test method
    #[arg(long)]
    self_test: bool,
    /// The link section for weights and tables
    #[arg(long, value_name = "SECTION")]
    weights_section: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kernels {
    Portable,
    Dsp,
    Helium,
}

impl Compilation {
    pub fn compile(&self, graph: &Graph) -> Result<Program> {
        let mut options = Options::default();
        options.target = self.kernel_family()?;
        options.optimize = if self.optimize == "ram" { Optimize::Ram } else { Optimize::Speed };
        options.math = if self.math == "fast" { Math::Fast } else { Math::Precise };
        (options.ram, options.flash) = (self.ram, self.flash);
        (options.self_test, options.weights_section) =
            (self.self_test, self.weights_section.clone());
        Ok(compile(graph, &options)?)
    }

    /// What the runtime's build script and the macro choose for the same target.
    fn kernel_family(&self) -> Result<Target> {
        let (triple, fpu) = (self.target.as_str(), self.target.ends_with("eabihf"));
        let arch = triple.split_once('-').map_or("", |(arch, _)| arch);
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| arch.starts_with(prefix));
        Ok(match (arch, self.kernels.filter(|_| is(&["thumb"]))) {
            (_, Some(Kernels::Portable)) => Target::Portable,
            ("thumbv8m.main", Some(Kernels::Helium)) => Target::Helium { fpu },
            (_, Some(Kernels::Helium)) => bail!("these kernels need a `thumbv8m.main` target"),
            ("thumbv7em", _) | ("thumbv8m.main", Some(Kernels::Dsp)) => Target::Dsp { fpu },
            (_, Some(Kernels::Dsp)) => {
                bail!("these kernels need a `thumbv7em` or `thumbv8m.main` target")
            }
            ("thumbv8m.main", _) if fpu => Target::Dsp { fpu },
            ("thumbv6m" | "thumbv8m.base", _) => Target::ArmV6M,
            ("thumbv7m" | "thumbv8m.main", _) => Target::Scalar,
            _ if is(&["riscv32", "xtensa"]) => Target::Scalar,
            ("x86_64", _) if !triple.contains("-none") && !triple.contains("-uefi") => {
                Target::X86_64
            }
            _ if is(&["x86_64", "aarch64", "arm", "i686", "riscv64", "wasm"]) => Target::Portable,
            _ => bail!(
                "{triple:?} is no known target\nhelp: name a Rust target, such as thumbv6m-none-eabi or thumbv7em-none-eabihf"
            ),
        })
    }
}
