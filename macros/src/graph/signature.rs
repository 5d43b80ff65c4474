//! The function around the body. `Tensor<f32, [2, 3]>` is no Rust type, so `syn` cannot read it.

use microfuse_compiler::{ElementType, Type};
use syn::{
    Attribute, Block, Ident, LitInt, Token, bracketed, parenthesized,
    parse::{Parse, ParseStream},
    token::Paren,
};

use super::{budget::check_brackets, term::error};
use crate::{expand::Declaration, options::Settings, platform::Platform};

pub(crate) struct Function {
    pub(super) platform: Platform,
    pub(super) settings: Settings,
    /// With every attribute but `#[options(..)]`.
    pub(super) declaration: Declaration,
    pub(super) inputs: Vec<(Ident, Type)>,
    pub(super) outputs: Vec<Type>,
    pub(super) body: Block,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        check_brackets(input.cursor().token_stream(), 0)?;
        let platform = input.parse()?;
        let attributes = input.call(Attribute::parse_outer)?.into_iter();
        let (options, attributes): (Vec<_>, _) =
            attributes.partition(|x| x.path().is_ident("options"));
        let settings = match &options[..] {
            [] => Settings::default(),
            [only] => only.parse_args()?,
            [_, second, ..] => {
                return Err(error(second, "put all options in one `#[options(..)]`"));
            }
        };
        let visibility = input.parse()?;
        input.parse::<Token![fn]>()?;
        let name = input.parse()?;
        let list;
        parenthesized!(list in input);
        let function = Self {
            platform,
            settings,
            declaration: Declaration { attributes, visibility, name },
            inputs: list.parse_terminated(parameter, Token![,])?.into_iter().collect(),
            outputs: outputs(input)?,
            body: input.parse()?,
        };
        match input.is_empty() {
            true => Ok(function),
            false => {
                Err(input.error("`graph!` takes one function; use another `graph!` for the next"))
            }
        }
    }
}

fn parameter(input: ParseStream) -> syn::Result<(Ident, Type)> {
    let name = input.parse()?;
    input.parse::<Token![:]>()?;
    Ok((name, tensor(input)?))
}

fn outputs(input: ParseStream) -> syn::Result<Vec<Type>> {
    if input.parse::<Option<Token![->]>>()?.is_none() {
        return Err(input.error("a graph needs a return type, such as `-> Tensor<f32, [3]>`"));
    }
    if !input.peek(Paren) {
        return Ok(vec![tensor(input)?]);
    }
    let list;
    parenthesized!(list in input);
    let mut outputs = vec![tensor(&list)?];
    if !list.is_empty() {
        list.parse::<Token![,]>()?;
        outputs.extend(list.parse_terminated(tensor, Token![,])?);
    }
    Ok(outputs)
}

fn tensor(input: ParseStream) -> syn::Result<Type> {
    if input.cursor().ident().is_none_or(|(name, _)| name != "Tensor") {
        return Err(input.error(
            "expected a type such as `Tensor<f32, [2, 3]>`, or `Tensor<f32, []>` for a scalar",
        ));
    }
    input.parse::<Ident>()?;
    input.parse::<Token![<]>()?;
    let element = element_type(&input.parse()?)?;
    input.parse::<Token![,]>()?;
    let list;
    bracketed!(list in input);
    let dims: Vec<_> = list.parse_terminated(dimension, Token![,])?.into_iter().collect();
    input.parse::<Token![>]>()?;
    Ok(Type::new(element, &dims))
}

fn dimension(input: ParseStream) -> syn::Result<usize> {
    match input.parse::<Option<LitInt>>()? {
        Some(size) => size.base10_parse(),
        None => Err(input
            .error("a dimension must be written as a number, since a macro cannot see constants")),
    }
}

pub(super) fn element_named(name: &str) -> Option<ElementType> {
    use ElementType::*;
    let all = [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64];
    all.into_iter().find(|element| element.to_string() == name)
}

pub(super) fn element_type(ty: &syn::Type) -> syn::Result<ElementType> {
    let element = match ty {
        syn::Type::Group(group) => return element_type(&group.elem),
        syn::Type::Path(path) => {
            path.path.get_ident().and_then(|name| element_named(&name.to_string()))
        }
        _ => None,
    };
    element.ok_or_else(|| {
        error(ty, "an element is `bool`, `f32`, `f64`, or an integer of 8 to 64 bits")
    })
}

/// A type as the signature writes it.
pub(super) fn spell(ty: &Type) -> String {
    format!("Tensor<{}, {:?}>", ty.element(), ty.dims().unwrap_or_default())
}
