//! A position in MLIR text, and the tokens that can be read from it.

use std::fmt;

use crate::{Error, Result, error::error, import::extent::Bulk, limits};

/// Bytes in a location that is taken for a name. Each input that refers to it gets a copy.
const LONGEST_LOCATION: usize = 1024;

/// A line and a column, both counted from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// Always rests on a token or at the end, never on a space or a comment.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    rest: &'a str,
    place: Position,
    /// Brackets that are open, which bounds the parser's recursion.
    depth: usize,
    /// The words and brackets so far, which bounds the parser's memory.
    bulk: Bulk,
}

impl<'a> Cursor<'a> {
    /// At the start of `text`, which lies at `place` in its file.
    pub fn new(text: &'a str, place: Position) -> Self {
        let mut cursor = Self { rest: text, place, depth: 0, bulk: Bulk::default() };
        cursor.take(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn place(&self) -> Position {
        self.place
    }

    pub(super) fn bulk(&self) -> Bulk {
        self.bulk
    }

    /// Counts one more part of the model, of this `name`.
    pub fn count_part(&mut self, name: &str) -> Result<()> {
        self.bulk.add_name(name).map_err(|error| error.at(self.place))
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        *self.rest.as_bytes().first().unwrap_or(&0)
    }

    /// Passes `length` bytes, and any spaces and comments after them.
    pub fn take(&mut self, length: usize) -> &'a str {
        let (bytes, mut end) = (self.rest.as_bytes(), length);
        loop {
            match bytes[end..] {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => end += 1,
                [b'/', b'/', ..] => {
                    end = self.rest[end..].find(['\n', '\r']).map_or(bytes.len(), |n| end + n)
                }
                _ => break,
            }
        }
        // Tokens are short and this crate runs unoptimised, so searching them would cost far more.
        let mut passed = 0;
        while passed < end {
            match bytes[passed] {
                b'\n' => self.place = Position { line: self.place.line + 1, column: 1 },
                // The later bytes of a character.
                0x80..=0xbf => {}
                _ => self.place.column += 1,
            }
            passed += 1;
        }
        let taken = self.rest.split_at(length).0;
        self.rest = self.rest.split_at(end).1;
        taken
    }

    /// Passes the punctuation `token`, if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.take(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        match self.eat(token) {
            true => Ok(()),
            false => Err(self.expected(format_args!("`{token}`"))),
        }
    }

    /// The identifier or number that is next, or nothing.
    pub fn peek_word(&self) -> &'a str {
        let (bytes, mut end) = (self.rest.as_bytes(), 0);
        while end < bytes.len() {
            match bytes[end] {
                b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' | b'$' | b'+' => end += 1,
                b'-' if bytes.get(end + 1) != Some(&b'>') => end += 1,
                _ => break,
            }
        }
        &self.rest[..end]
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    /// An identifier, a number, or the inside of a string with its escapes left as they are.
    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        let word = match self.peek_word().len() {
            0 if self.peek() == b'"' => self.string()?,
            0 => return Err(self.expected(what)),
            length => self.take(length),
        };
        self.count_part(word).map(|()| word)
    }

    pub fn whole_number(&mut self) -> Result<usize> {
        let word = self.peek_word();
        let number = word.parse().map_err(|_| self.expected("a whole number"))?;
        self.take(word.len());
        Ok(number)
    }

    pub(super) fn string(&mut self) -> Result<&'a str> {
        let mut end = 1;
        while let Some(length) = self.rest[end..].find('"') {
            let piece = &self.rest[end..end + length];
            end += length + 1;
            let backslashes = piece.len() - piece.trim_end_matches('\\').len();
            if backslashes.is_multiple_of(2) {
                return Ok(&self.take(end)[1..end - 1]);
            }
        }
        Err(self.malformed("this string has no closing quote"))
    }

    /// Passes a bracket and all that lies before its partner, and gives the text between them.
    pub fn skip_group(&mut self) -> Result<&'a str> {
        let (start, mut depth) = (self.clone(), 0usize);
        loop {
            match self.peek() {
                0 => return Err(start.malformed("this bracket is never closed")),
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'-' if self.eat("->") => continue,
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' if depth <= 1 => break,
                b')' | b']' | b'}' | b'>' => depth -= 1,
                _ => {}
            }
            let length = self.peek_word().len().max(1);
            self.take(self.rest.ceil_char_boundary(length));
        }
        let inside = start.rest.get(1..start.rest.len() - self.rest.len());
        self.take(1);
        Ok(inside.unwrap_or_default())
    }

    /// Passes an opening bracket. [`close`](Self::close) must pass its partner.
    pub fn open(&mut self, bracket: &str) -> Result<()> {
        // A region of the generic syntax lies in two brackets, and the module's has a function's.
        if self.depth >= 2 * (limits::NESTING + 4) {
            let limit = limits::NESTING;
            return Err(error!("the nesting is deeper than the limit of {limit}").at(self.place));
        }
        self.depth += 1;
        self.count_part(bracket)?;
        self.expect(bracket)
    }

    /// Passes a closing bracket, if it is next.
    pub fn close(&mut self, bracket: &str) -> bool {
        let found = self.eat(bracket);
        self.depth -= usize::from(found);
        found
    }

    /// Passes the comma after an item of a list, or says that `bracket` closed the list.
    pub fn list_continues(&mut self, bracket: &str) -> Result<bool> {
        if self.eat(",") {
            Ok(true)
        } else if self.close(bracket) {
            Ok(false)
        } else {
            Err(self.expected(format_args!("`,` or `{bracket}`")))
        }
    }

    /// Items between two brackets, with commas between them.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.open(open)?;
        let (mut items, mut more) = (Vec::new(), !self.close(close));
        while more {
            items.push(item(self)?);
            more = self.list_continues(close)?;
        }
        Ok(items)
    }

    /// Passes a `loc(..)`, if it is next, and gives the name or alias that is all it holds.
    pub fn location(&mut self) -> Result<Option<&'a str>> {
        if !(self.rest.starts_with("loc(") && self.eat("loc")) {
            return Ok(None);
        }
        self.count_part("loc")?;
        let inside = self.skip_group()?;
        let name = inside.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let name = name.or(inside.starts_with('#').then_some(inside));
        Ok(name.filter(|name| name.len() <= LONGEST_LOCATION))
    }

    pub fn expected(&self, what: impl fmt::Display) -> Error {
        let line = self.rest.lines().next().unwrap_or_default();
        match line.chars().take(20).collect::<String>().trim_end() {
            "" => self.malformed(format_args!("expected {what}, but the text ends")),
            found => self.malformed(format_args!("expected {what}, not `{found}`")),
        }
    }

    pub fn malformed(&self, cause: impl fmt::Display) -> Error {
        error!("{}: {cause}", self.place).help(super::super::HOW_TO_EXPORT)
    }
}
