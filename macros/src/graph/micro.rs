//! TFLite Micro's integer front end for sound.

use microfuse_compiler::{ElementType, MicroFrontEnd, Value};
use syn::{Expr, ExprMethodCall};

use super::{
    builder::Builder,
    calls::arguments,
    named::Named,
    term::{At, Term},
};

const OF_BANK: &[&str] = &["sample_rate", "mels", "low_hz", "high_hz"];
const OF_NOISE: &[&str] =
    &["even_smoothing", "odd_smoothing", "min_signal_remaining", "clamping", "smoothing_bits"];
const OF_PCAN: &[&str] = &["fft", "strength", "offset", "gain_bits", "snr_shift"];

impl Builder {
    /// Nothing if `name` is none of this file's methods.
    pub fn micro_method(
        &mut self,
        x: Value,
        name: &str,
        call: &ExprMethodCall,
    ) -> syn::Result<Option<Term>> {
        let pair = |values: [Value; 2]| Some(Term::Tuple(values.map(Term::Tensor).into()));
        let value = match name {
            "micro_features" => {
                let names = [&["frame"], OF_BANK, OF_NOISE, &["pcan"], OF_PCAN, &["scale_bits"]];
                let ([], named, front) = self.micro(call, "sample_rate = ..", &names.concat())?;
                named.blame(self.graph.micro_features(x, &front))?
            }
            "micro_window" => {
                let ([], named) = Named::split(&call.method, &call.args, "", &["weights"])?;
                let weights = named.get("weights").map(|it| self.typed(it, ElementType::I16));
                named.blame(self.graph.micro_window(x, weights.transpose()?))?
            }
            "micro_auto_scale" => {
                arguments::<0>(call, "")?;
                return self.graph.micro_auto_scale(x).at(&call.method).map(pair);
            }
            "micro_rfft" => {
                let ([], named, front) = self.micro(call, "", &["fft"])?;
                named.blame(self.graph.micro_rfft(x, &front))?
            }
            "micro_energy" => {
                arguments::<0>(call, "").and(self.graph.micro_energy(x).at(&call.method))?
            }
            "micro_filter_bank" => {
                let ([], named, front) = self.micro(call, "sample_rate = ..", OF_BANK)?;
                named.blame(self.graph.micro_filter_bank(x, &front))?
            }
            "micro_sqrt" => {
                let [bits] = arguments(call, "bits")?;
                let bits = self.typed(bits, ElementType::I32)?;
                self.graph.micro_sqrt(x, bits).at(&call.method)?
            }
            "micro_subtract_noise" => {
                let ([], named, front) = self.micro(call, "", OF_NOISE)?;
                return named.blame(self.graph.micro_subtract_noise(x, &front)).map(pair);
            }
            "micro_pcan" => {
                let names = [OF_PCAN, &["smoothing_bits"]].concat();
                let ([noise], named, front) = self.micro(call, "noise, fft = ..", &names)?;
                let noise = self.typed(noise, ElementType::U32)?;
                named.blame(self.graph.micro_pcan(x, noise, &front))?
            }
            "micro_log" => {
                let ([], named, front) = self.micro(call, "fft = ..", &["fft", "scale_bits"])?;
                named.blame(self.graph.micro_log(x, &front))?
            }
            _ => return Ok(None),
        };
        Ok(Some(Term::Tensor(value)))
    }

    /// `expr` as a tensor, which takes `element` if it has no type yet.
    fn typed(&mut self, expr: &Expr, element: ElementType) -> syn::Result<Value> {
        let term = self.expr(expr)?;
        self.settle(&term, Some(element), expr)
    }

    /// As [`Named::split`], and the settings that the named arguments give.
    fn micro<'a, const N: usize>(
        &mut self,
        call: &'a ExprMethodCall,
        usage: &str,
        names: &[&str],
    ) -> syn::Result<([&'a Expr; N], Named<'a>, MicroFrontEnd)> {
        let (positional, named) = Named::split(&call.method, &call.args, usage, names)?;
        let front = self.micro_front_end(&named)?;
        Ok((positional, named, front))
    }

    fn micro_front_end(&mut self, named: &Named) -> syn::Result<MicroFrontEnd> {
        let mut front = MicroFrontEnd::default();
        macro_rules! read {
            ($($reader:ident: $($field:ident)*;)*) => {$($(
                if let Some(expr) = named.get(stringify!($field)) {
                    front.$field = self.$reader(expr)?.into();
                }
            )*)*};
        }
        read! {
            size: frame fft mels smoothing_bits gain_bits snr_shift scale_bits;
            number: sample_rate low_hz high_hz even_smoothing odd_smoothing min_signal_remaining;
            number: strength offset;
            flag: clamping pcan;
        }
        Ok(front)
    }
}
