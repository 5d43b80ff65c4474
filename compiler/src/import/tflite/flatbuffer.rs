//! FlatBuffers tables, read by slot number. `planus` checks every offset and length.

use std::borrow::Cow;

use planus::{SliceWithStartOffset, TableRead, Vector, VectorRead, errors::ErrorKind};

use crate::{
    Error, Result,
    error::{ensure, error},
    limits,
    list::IntoList,
};

/// A name is cut to this length, because it is copied and hashed wherever it is used.
const NAME_BYTES: usize = 512;

/// A table, or the absence of one, in which every field has its default.
#[derive(Clone, Copy, Default)]
pub(super) struct Record<'a>(Option<planus::table_reader::Table<'a>>);

impl<'a> Record<'a> {
    pub fn root(buffer: &'a [u8]) -> Result<Self> {
        let file = SliceWithStartOffset { buffer, offset_from_start: 0 };
        Self::from_buffer(file, 0).map_err(|_| damaged(0))
    }

    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    /// Field number `slot`, counted from 0 in the schema's order. A union takes two slots.
    pub fn optional<T: TableRead<'a>>(self, slot: usize) -> Result<Option<T>> {
        let Some(table) = self.0 else { return Ok(None) };
        let field = table.access(slot, "", "");
        field.map_err(|error| damaged(error.source_location.byte_offset))
    }

    /// A number, a flag, a table or a vector of bytes; if absent, zero or empty.
    pub fn get<T: TableRead<'a> + Default>(self, slot: usize) -> Result<T> {
        Ok(self.optional(slot)?.unwrap_or_default())
    }

    /// The entries in a vector of any kind.
    pub fn length(self, slot: usize) -> Result<usize> {
        Ok(self.get::<&[u8]>(slot)?.len())
    }

    /// A vector of at most `most` numbers, which an error calls `what`.
    pub fn vector<T: VectorRead<'a>>(self, slot: usize, most: usize, what: &str) -> Result<Vec<T>> {
        let Some(vector) = self.optional::<Vector<'a, T>>(slot)? else { return Ok(Vec::new()) };
        check_length(vector.len(), most, what)?;
        Ok(vector.iter().into_list())
    }

    /// The start of a string, which is enough to know a thing by.
    pub fn name(self, slot: usize) -> Result<Cow<'a, str>> {
        let bytes: &[u8] = self.get(slot)?;
        Ok(String::from_utf8_lossy(bytes.get(..NAME_BYTES).unwrap_or(bytes)))
    }

    /// A vector of tables, which an error calls `what`.
    pub fn tables(self, slot: usize, what: &str) -> Result<Vec<Self>> {
        check_length(self.length(slot)?, limits::NODES, what)?;
        Ok(self.get::<Tables>(slot)?.0)
    }
}

impl<'a> TableRead<'a> for Record<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Result<Self, ErrorKind> {
        planus::table_reader::Table::from_buffer(buffer, offset).map(|table| Self(Some(table)))
    }
}

/// `planus` reads a vector of tables only through a trait with an `unsafe` method.
#[derive(Default)]
struct Tables<'a>(Vec<Record<'a>>);

impl<'a> TableRead<'a> for Tables<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Result<Self, ErrorKind> {
        let word = |buffer, offset| <u32 as TableRead>::from_buffer(buffer, offset);
        let vector = buffer.advance(offset)?.advance(word(buffer, offset)? as usize)?;
        let entries = 1..=word(vector, 0)? as usize;
        let tables = entries.map(|entry| Record::from_buffer(vector, 4 * entry));
        tables.into_list::<Result<_, _>>().map(Self)
    }
}

fn check_length(length: usize, most: usize, what: &str) -> Result<()> {
    ensure!(length <= most, "it has {length} {what}, and the limit is {most}");
    Ok(())
}

fn damaged(offset: usize) -> Error {
    error!("the file is truncated or damaged: the table at byte {offset} points outside it")
        .help("copy or export the model again")
}
