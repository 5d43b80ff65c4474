//! The fields of a Protocol Buffers message, borrowed from the file.

use crate::{Error, Result, error::error, import::extent::Bulk};

#[derive(Clone, Copy)]
pub(super) enum Field<'m> {
    Varint(u64),
    /// One float or double.
    Fixed(&'m [u8]),
    /// A string, a message or a packed list.
    Delimited(&'m [u8]),
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!("this is not an ONNX model, or it is damaged: {cause}").help("export the model again")
}

impl<'m> Field<'m> {
    /// Calls `visit` with the number and value of each field of this message.
    pub fn each(self, visit: &mut dyn FnMut(u32, Self) -> Result<()>) -> Result<()> {
        let mut rest = self.bytes()?;
        while !rest.is_empty() {
            let key = u32::try_from(varint(&mut rest)?).unwrap_or(0);
            let (number, wire_type) = (key >> 3, key & 7);
            let field = match wire_type {
                _ if number == 0 => return Err(damaged("a field has no valid number")),
                0 => Self::Varint(varint(&mut rest)?),
                1 => Self::Fixed(take(&mut rest, 8)?),
                2 => {
                    let length = varint(&mut rest)?;
                    Self::Delimited(take(&mut rest, length)?)
                }
                5 => Self::Fixed(take(&mut rest, 4)?),
                _ => return Err(damaged(format_args!("a field has the wire type {wire_type}"))),
            };
            visit(number, field)?;
        }
        Ok(())
    }

    /// The last field of this message that has the given `number`.
    pub fn find(self, number: u32) -> Result<Option<Self>> {
        let mut found = None;
        self.each(&mut |each, field| {
            if each == number {
                found = Some(field);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The contents of anything but a varint. Floats read alike, whether packed or not.
    pub fn bytes(self) -> Result<&'m [u8]> {
        match self {
            Self::Fixed(bytes) | Self::Delimited(bytes) => Ok(bytes),
            Self::Varint(_) => Err(damaged("a number stands where data belongs")),
        }
    }

    pub fn text(self) -> Result<&'m str> {
        str::from_utf8(self.bytes()?).map_err(damaged)
    }

    /// The text of the last field that has the given `number`, or nothing if there is none.
    pub fn text_in(self, number: u32) -> Result<&'m str> {
        self.find(number)?.map_or(Ok(""), Self::text)
    }

    pub fn int(self) -> Result<i64> {
        match self {
            Self::Varint(value) => Ok(value as i64),
            _ => Err(damaged("data stands where a number belongs")),
        }
    }

    /// Appends one integer, or a packed list of them.
    pub fn ints(self, list: &mut Vec<i64>, bulk: &mut Bulk) -> Result<()> {
        let Self::Delimited(mut rest) = self else {
            list.push(self.int()?);
            return bulk.add_numbers(1);
        };
        while !rest.is_empty() {
            bulk.add_numbers(1)?;
            list.push(varint(&mut rest)? as i64);
        }
        Ok(())
    }

    /// Appends one float, or a packed list of them.
    pub fn floats(self, list: &mut Vec<f64>, bulk: &mut Bulk) -> Result<()> {
        let (words, []) = self.bytes()?.as_chunks() else {
            return Err(damaged("a float is cut short"));
        };
        bulk.add_numbers(words.len())?;
        list.extend(words.iter().map(|&word| f64::from(f32::from_le_bytes(word))));
        Ok(())
    }
}

fn varint(rest: &mut &[u8]) -> Result<u64> {
    leb128::read::unsigned(rest).map_err(|_| damaged("a number is cut short or too long"))
}

fn take<'m>(rest: &mut &'m [u8], length: u64) -> Result<&'m [u8]> {
    let taken = usize::try_from(length).ok().and_then(|length| rest.split_off(..length));
    taken.ok_or_else(|| damaged("it ends in the middle of a field"))
}
