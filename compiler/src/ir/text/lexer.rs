//! A cursor over the words and punctuation of the text form.

use std::str::FromStr;

use crate::{Error, Result, error::error};

#[derive(Clone, Copy)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, rest: text.trim_start_matches('\u{feff}') }
    }

    /// The next word, quoted string or punctuation mark; at the end, nothing.
    pub fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
        let in_word = |c: char| c.is_alphanumeric() || "%_.+-".contains(c);
        let length = match self.rest.chars().next() {
            None => Some(0),
            Some('"') => {
                let mut escaped = true;
                let closes = |c| {
                    let closes = !escaped && c == '"';
                    escaped = !escaped && c == '\\';
                    closes
                };
                self.rest.find(closes).map(|end| end + 1)
            }
            Some(c) if in_word(c) => self.rest.find(|c| !in_word(c)),
            Some(c) => Some(c.len_utf8()),
        };
        &self.rest[..length.unwrap_or(self.rest.len())]
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    /// Takes `token` if it comes next.
    pub fn accept(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    /// Takes the next token, which `read` must understand as `expected`.
    pub fn read<T>(
        &mut self,
        expected: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T> {
        let value = read(self.peek()).ok_or_else(|| self.unexpected(expected))?;
        self.take();
        Ok(value)
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        self.read("a number in range", |word| word.parse().ok())
    }

    /// `[item, ..]`
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while !self.accept("]") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Takes `key=`, and stands before the value.
    pub fn key(&mut self, key: &str) -> Result<&mut Self> {
        self.expect(key)?;
        self.expect("=")?;
        Ok(self)
    }

    /// `key=value` if that comes next, otherwise `default`.
    pub fn key_or<T>(
        &mut self,
        key: &str,
        default: T,
        value: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.peek() == key { value(self.key(key)?) } else { Ok(default) }
    }

    pub fn unexpected(&mut self, expected: &str) -> Error {
        let error = match self.peek() {
            "" => error!("expected {expected}, but the text ends"),
            found => error!("expected {expected}, found `{found:.40}`"),
        };
        self.locate(error)
    }

    /// Adds this cursor's line and column to `error`.
    pub fn locate(&self, error: Error) -> Error {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        error.at(format_args!("line {}, column {column}", before.matches('\n').count() + 1))
    }
}
