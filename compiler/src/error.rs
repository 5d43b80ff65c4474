//! The one error type, worded for the person whose model it is.

use std::fmt;

/// Why a model could not be read, built or compiled: the place, the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    message: String,
    notes: Vec<String>,
    help: Option<String>,
    option: Option<&'static str>,
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Parts { message: message.into(), notes: vec![], help: None, option: None }))
    }

    /// Formats here, since there are a thousand callers to compile.
    pub(crate) fn saying(message: fmt::Arguments) -> Self {
        Self::new(fmt::format(message))
    }

    /// Adds a fact below the message.
    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Adds the way out, unless a more particular one is there already.
    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help.get_or_insert(help.into());
        self
    }

    /// Puts the place in front of the message.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Marks the option that the user has to change.
    pub(crate) fn blame(mut self, option: &'static str) -> Self {
        self.0.option = Some(option);
        self
    }

    /// The name of the option at fault, such as `"ram"`, if it is not the model itself.
    pub fn option(&self) -> Option<&str> {
        self.0.option
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_plain(f, &self.0.message)?;
        let notes = self.0.notes.iter().map(|note| ("note", note));
        for (label, text) in notes.chain(self.0.help.iter().map(|help| ("help", help))) {
            write!(f, "\n{label}: ")?;
            write_plain(f, text)?;
        }
        Ok(())
    }
}

/// Messages quote names from the model, whose control characters must not reach a terminal.
fn write_plain(f: &mut fmt::Formatter, text: &str) -> fmt::Result {
    text.chars().try_for_each(|c| match c.is_control() && c != '\n' {
        true => write!(f, "{}", c.escape_default()),
        false => write!(f, "{c}"),
    })
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from a format string.
macro_rules! error {
    ($($message:tt)*) => { $crate::Error::saying(format_args!($($message)*)) };
}

/// Returns an [`Error`] made from a format string.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::error::error!($($message)*)) };
}

/// Returns an [`Error`] made from a format string, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => $crate::error::bail!($($message)*),
        }
    };
}

pub(crate) use {bail, ensure, error};
