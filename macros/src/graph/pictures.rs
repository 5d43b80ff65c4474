//! A camera's formats, and resizing.

use std::str::FromStr;

use microfuse_compiler::{Error, Value};
use syn::ExprMethodCall;

use super::{
    builder::Builder,
    calls::arguments,
    named::Named,
    term::{At, error},
};

impl Builder {
    /// Nothing if `name` is none of this file's methods.
    pub fn picture_method(
        &mut self,
        x: Value,
        name: &str,
        call: &ExprMethodCall,
    ) -> syn::Result<Option<Value>> {
        let (method, args) = (&call.method, &call.args);
        let result = match name {
            "rgb565_to_rgb" => {
                let ([], named) = Named::split(method, args, "byte_order = ..", &["byte_order"])?;
                let order = self.stated(&named, "byte_order", "\"big\"")?;
                self.graph.rgb565_to_rgb(x, order)
            }
            "yuv422_to_grey" | "yuv422_to_rgb" => {
                let usage = "order = .., range = ..";
                let ([], named) = Named::split(method, args, usage, &["order", "range"])?;
                let order = self.stated(&named, "order", "\"yuyv\"")?;
                let range = self.stated(&named, "range", "\"full\"")?;
                match name {
                    "yuv422_to_grey" => self.graph.yuv422_to_grey(x, order, range),
                    _ => self.graph.yuv422_to_rgb(x, order, range),
                }
            }
            "rgb_to_grey" => arguments::<0>(call, "").map(|_| self.graph.rgb_to_grey(x))?,
            "resize" => {
                let usage = "[rows, columns], method = ..";
                let ([size], named) = Named::split(method, args, usage, &["method"])?;
                let [rows, columns] = self.list(size)?[..] else {
                    return Err(error(size, "expected `[rows, columns]`"));
                };
                let how = self.stated(&named, "method", "\"bilinear\"")?;
                return named.blame(self.graph.resize(x, [rows, columns], how)).map(Some);
            }
            _ => return Ok(None),
        };
        result.at(method).map(Some)
    }

    /// A word that has no default, since a wrong one would spoil the picture without a sign.
    fn stated<T: FromStr<Err = Error>>(
        &mut self,
        named: &Named,
        name: &str,
        example: &str,
    ) -> syn::Result<T> {
        match named.get(name) {
            Some(expr) => self.word(expr),
            None => Err(named.lacks(name, example)),
        }
    }
}
