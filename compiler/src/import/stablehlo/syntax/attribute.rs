//! The attributes of operations, with the spelling of each dialect's wrappers removed.

use std::collections::HashSet;

use super::{Cursor, Declared, Position};
use crate::{Result, list::IntoList};

pub(crate) enum Attribute<'a> {
    /// A number, an identifier, a string, a symbol or an enumerator.
    Word(&'a str),
    /// `[a, b]`, `array<i64: a, b>`, or the parts of `[a] x [b] -> [c]`.
    List(Vec<Attribute<'a>>),
    Dictionary(Attributes<'a>),
    /// The text inside `dense<..>` or `dense_resource<..>`, which is read only when it is needed.
    Dense {
        literal: &'a str,
        is_resource: bool,
        place: Position,
        ty: Declared<'a>,
    },
    /// Something that no supported operation reads.
    Other,
}

/// Named attributes. One that the pretty syntax gives by position has an empty name.
#[derive(Default)]
pub(crate) struct Attributes<'a>(pub Vec<(&'a str, Attribute<'a>)>);

impl<'a> Attribute<'a> {
    pub fn word(&self) -> Option<&'a str> {
        match self {
            Self::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }
}

impl<'a> Attributes<'a> {
    /// The first attribute with one of these names, be it here or in a dictionary within.
    pub fn get(&self, names: &[&str]) -> Option<&Attribute<'a>> {
        self.0.iter().find_map(|(name, attribute)| match attribute {
            Attribute::Dictionary(inner) => inner.get(names),
            _ => names.contains(name).then_some(attribute),
        })
    }

    /// A name that stands twice here, or twice in one dictionary within.
    pub fn repeated_name(&self) -> Option<&'a str> {
        let mut names = HashSet::new();
        self.0.iter().find_map(|(name, attribute)| match attribute {
            _ if !name.is_empty() && !names.insert(name) => Some(*name),
            Attribute::Dictionary(inner) => inner.repeated_name(),
            _ => None,
        })
    }

    /// Whether any attribute is this word.
    pub fn has_word(&self, word: &str) -> bool {
        self.0.iter().any(|(_, value)| value.word() == Some(word))
    }
}

impl<'a> Cursor<'a> {
    /// `{name = value, flag}`, if it is next.
    pub fn dictionary(&mut self) -> Result<Attributes<'a>> {
        match self.peek() {
            b'{' => Ok(Attributes(self.list(["{", "}"], Self::typed_entry)?)),
            _ => Ok(Attributes::default()),
        }
    }

    /// `name = value`, or a value alone.
    pub fn entry(&mut self) -> Result<(&'a str, Attribute<'a>)> {
        match self.attribute()? {
            Attribute::Word(name) if self.eat("=") => Ok((name, self.attribute()?)),
            value => Ok(("", value)),
        }
    }

    /// Within brackets, a number may be followed by its type.
    fn typed_entry(&mut self) -> Result<(&'a str, Attribute<'a>)> {
        let entry = self.entry()?;
        if self.eat(":") {
            self.declared()?;
        }
        Ok(entry)
    }

    pub fn attribute(&mut self) -> Result<Attribute<'a>> {
        match self.peek() {
            b'[' => self.lists(),
            b'{' => self.dictionary().map(Attribute::Dictionary),
            b'(' | b'!' => self.signature().map(|_| Attribute::Other),
            b'<' => self.bracketed(),
            b'#' => self.dialect_attribute(),
            _ => {
                self.eat("@");
                let word = self.word("an attribute")?;
                match (word, self.peek()) {
                    ("dense" | "dense_resource", b'<') => self.dense(word != "dense"),
                    ("array", b'<') => self.array(),
                    ("loc", b'(') => self.skip_group().map(|_| Attribute::Other),
                    ("tensor" | "tuple" | "complex" | "opaque" | "sparse", b'<') => {
                        self.skip_group().map(|_| Attribute::Other)
                    }
                    _ => Ok(Attribute::Word(word)),
                }
            }
        }
    }

    fn lists(&mut self) -> Result<Attribute<'a>> {
        let mut parts = Vec::new();
        loop {
            let entries = self.list(["[", "]"], Self::typed_entry)?;
            parts.push(Attribute::List(entries.into_iter().map(|entry| entry.1).into_list()));
            if !(self.eat_word("x") || self.eat("->")) {
                break;
            }
        }
        Ok(match parts.len() {
            1 => parts.remove(0),
            _ => Attribute::List(parts),
        })
    }

    /// The generic syntax puts an operation's own attributes in `<{..}>`.
    fn bracketed(&mut self) -> Result<Attribute<'a>> {
        match self.rest().starts_with("<{") {
            true => self.fields(),
            false => self.skip_group().map(|_| Attribute::Other),
        }
    }

    /// `<a = 1, b = 2>` as a dictionary, or `<value>` as that value.
    fn fields(&mut self) -> Result<Attribute<'a>> {
        let mut entries = self.list(["<", ">"], Self::entry)?;
        Ok(match entries[..] {
            [("", _)] => entries.remove(0).1,
            _ => Attribute::Dictionary(Attributes(entries)),
        })
    }

    fn dialect_attribute(&mut self) -> Result<Attribute<'a>> {
        self.expect("#")?;
        match (self.word("an attribute's name")?, self.peek()) {
            ("stablehlo.conv" | "stablehlo.dot" | "stablehlo.gather" | "stablehlo.scatter", _) => {
                self.fields()
            }
            ("stablehlo", b'<') => {
                let enumerator = self.skip_group()?.split_whitespace().next_back();
                Ok(enumerator.map_or(Attribute::Other, Attribute::Word))
            }
            (_, b'<') => self.skip_group().map(|_| Attribute::Other),
            _ => Ok(Attribute::Other),
        }
    }

    fn array(&mut self) -> Result<Attribute<'a>> {
        self.expect("<")?;
        self.word("an element type")?;
        let mut items = Vec::new();
        while self.eat(if items.is_empty() { ":" } else { "," }) {
            items.push(Attribute::Word(self.word("a number")?));
        }
        self.expect(">")?;
        Ok(Attribute::List(items))
    }

    fn dense(&mut self, is_resource: bool) -> Result<Attribute<'a>> {
        self.expect("<")?;
        let (place, length) = (self.place(), self.rest().find('>'));
        let length = length.ok_or_else(|| self.malformed("this constant has no closing `>`"))?;
        let literal = self.take(length);
        self.expect(">")?;
        self.expect(":")?;
        Ok(Attribute::Dense { literal, is_resource, place, ty: self.declared()? })
    }
}
