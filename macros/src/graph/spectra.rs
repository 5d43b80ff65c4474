//! Transforms, complex tensors, front ends and their tables.

use microfuse_compiler::{Binary, Constant, ElementType, FrontEnd, Graph, Result, Value};
use syn::{Expr, ExprCall, ExprMethodCall, Ident};

use super::{
    builder::Builder,
    calls::arguments,
    literal::Literal,
    named::{Named, name_of},
    term::{At, Term},
};

/// The named arguments of the front ends, in the order of the stages that read them.
#[rustfmt::skip]
const CONVENTIONS: &[&str] = &[
    "preset", "frame", "hop", "fft", "window", "periodic", "center_window", "center", "pad_mode",
    "pad_end", "time_last",
    "spectrum",
    "sample_rate", "mels", "low_hz", "high_hz", "mel_scale", "triangles", "mel_norm",
    "log", "floor", "offset", "top_db", "relative_to_max",
    "coefficients", "dct_norm",
];

#[rustfmt::skip]
const OF_MEL_BANK: &[&str] = &[
    "preset", "sample_rate", "fft", "mels", "low_hz", "high_hz", "mel_scale", "triangles", "mel_norm",
];

type Stage = fn(&mut Graph, Value, &FrontEnd) -> Result<Value>;

impl Builder {
    /// Nothing if `name` is none of this file's methods.
    pub fn spectral_method(
        &mut self,
        x: Value,
        name: &str,
        call: &ExprMethodCall,
    ) -> Option<syn::Result<Value>> {
        Some(match name {
            "rfft" | "irfft" | "fft" | "ifft" => self.transform(x, name, call),
            "frames" => self.frames(x, call),
            "dct" => self.dct(x, call),
            "stft" => self.stage(x, call, Graph::stft, "time_last"),
            "spectrogram" => self.stage(x, call, Graph::spectrogram, "spectrum"),
            "mel_spectrogram" => self.stage(x, call, Graph::mel_spectrogram, "mel_norm"),
            "log_mel" => self.stage(x, call, Graph::log_mel, "relative_to_max"),
            "mfcc" => self.stage(x, call, Graph::mfcc, "dct_norm"),
            "complex_mul" => self
                .with_arguments(Term::Tensor(x), call, "other")
                .and_then(|[a, b]| self.graph.complex_product(a, b).at(call)),
            _ => {
                let function: fn(&mut Graph, Value) -> Result<Value> = match name {
                    "re" => Graph::real,
                    "im" => Graph::imaginary,
                    "conj" => Graph::conjugate,
                    "power" => Graph::power,
                    "magnitude" => Graph::magnitude,
                    "phase" => phase,
                    _ => return None,
                };
                arguments::<0>(call, "").and(function(&mut self.graph, x).at(&call.method))
            }
        })
    }

    /// The argument `axis`, or else the last of the `rank` axes.
    pub fn axis(&mut self, named: &Named, rank: usize) -> syn::Result<usize> {
        Ok(self.given(named, "axis", Self::size)?.unwrap_or(rank.saturating_sub(1)))
    }

    fn transform(&mut self, x: Value, name: &str, call: &ExprMethodCall) -> syn::Result<Value> {
        let ([], named) = Named::split(&call.method, &call.args, "", &["length", "axis"])?;
        let dims = self.dims(x);
        let axis = self.axis(&named, dims.len().saturating_sub((name != "rfft").into()))?;
        // The builder refuses an axis that is not there.
        let size = dims.get(axis).copied().unwrap_or(2);
        let whole = if name == "irfft" { 2 * size.saturating_sub(1) } else { size };
        let length = self.given(&named, "length", Self::size)?.unwrap_or(whole);
        named.blame(match name {
            "rfft" => self.graph.rfft(x, axis, length),
            "irfft" => self.graph.irfft(x, axis, length),
            "fft" => self.graph.fft(x, axis, length),
            _ => self.graph.ifft(x, axis, length),
        })
    }

    fn frames(&mut self, x: Value, call: &ExprMethodCall) -> syn::Result<Value> {
        let ([size, hop], named) = Named::split(&call.method, &call.args, "size, hop", &["axis"])?;
        let axis = self.axis(&named, self.dims(x).len())?;
        let (size, hop) = (self.size(size)?, self.size(hop)?);
        named.blame(self.graph.frames(x, axis, size, hop))
    }

    fn dct(&mut self, x: Value, call: &ExprMethodCall) -> syn::Result<Value> {
        let names = ["norm", "coefficients", "axis"];
        let ([], named) = Named::split(&call.method, &call.args, "norm = ..", &names)?;
        let dims = self.dims(x);
        let axis = self.axis(&named, dims.len())?;
        let norm = self.given(&named, "norm", Self::word)?;
        let norm = norm.ok_or_else(|| named.lacks("norm", "\"ortho\""))?;
        let kept = self.given(&named, "coefficients", Self::size)?.or(dims.get(axis).copied());
        named.blame(self.graph.dct(x, axis, kept.unwrap_or(0), norm))
    }

    /// A front end that takes the conventions up to `last`.
    fn stage(
        &mut self,
        x: Value,
        call: &ExprMethodCall,
        build: Stage,
        last: &str,
    ) -> syn::Result<Value> {
        let names = CONVENTIONS.split_inclusive(|name| *name == last).next().unwrap_or_default();
        let ([], named) = Named::split(&call.method, &call.args, "name = value, ..", names)?;
        let front = self.front_end(&named)?;
        named.blame(build(&mut self.graph, x, &front))
    }

    fn front_end(&mut self, named: &Named) -> syn::Result<FrontEnd> {
        let mut front = FrontEnd::default();
        macro_rules! read {
            ($($reader:ident: $($field:ident)*;)*) => {$($(
                front.$field = self.given(named, stringify!($field), Self::$reader)?;
            )*)*};
        }
        read! {
            word: preset window pad_mode spectrum mel_scale triangles mel_norm log dct_norm;
            size: frame hop fft mels coefficients;
            flag: periodic center_window center pad_end time_last relative_to_max;
            number: sample_rate low_hz high_hz floor offset;
            limit: top_db;
        }
        Ok(front)
    }

    /// A number, or `None` for no limit.
    fn limit(&mut self, expr: &Expr) -> syn::Result<f64> {
        match name_of(expr) {
            Some(name) if name == "None" => Ok(f64::INFINITY),
            _ => Ok(self.known(expr, 0, "a number or `None`")?.numbers[0].float()),
        }
    }

    /// `window(..)` or `mel_bank(..)`, as numbers that take the type of what they meet.
    pub fn table(&mut self, name: &Ident, call: &ExprCall) -> syn::Result<Term> {
        let table = if name == "window" {
            let usage = "\"hann\", size, periodic = ..";
            let ([kind, size], named) = Named::split(name, &call.args, usage, &["periodic"])?;
            let periodic = self.given(&named, "periodic", Self::flag)?;
            let periodic = periodic.ok_or_else(|| named.lacks("periodic", "true"))?;
            Constant::window(ElementType::F64, self.word(kind)?, self.size(size)?, periodic)
                .at(size)?
        } else {
            let ([], named) = Named::split(name, &call.args, "name = value, ..", OF_MEL_BANK)?;
            named.blame(Constant::mel_bank(ElementType::F64, &self.front_end(&named)?))?
        };
        Literal::of_floats(&table).at(call).map(Term::Literal)
    }
}

fn phase(graph: &mut Graph, z: Value) -> Result<Value> {
    let (re, im) = (graph.real(z)?, graph.imaginary(z)?);
    graph.binary(Binary::Atan2, im, re)
}
