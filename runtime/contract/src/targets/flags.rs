//! Reads rustc's arguments as rustc does, and keeps what they say about the processor.

use super::{COPROCESSOR_CFG, features};

/// The options of rustc that take no value. Every other one does.
const LONG_SWITCHES: [&str; 4] = ["help", "test", "verbose", "version"];
const SHORT_SWITCHES: [char; 5] = ['g', 'h', 'v', 'O', 'V'];

#[derive(Default)]
pub(super) struct Flags {
    /// The features of the last processor named.
    pub cpu: Option<u8>,
    pub changes: features::Changes,
    pub coprocessor_on: bool,
    /// The option whose value is the next argument.
    pending: Option<Key>,
}

#[derive(Clone, Copy)]
enum Key {
    Codegen,
    Cfg,
    Other,
}

impl Flags {
    pub fn parse<'a, Text: AsRef<str>>(
        arguments: impl IntoIterator<Item = &'a str>,
        read: impl Fn(&str) -> Option<Text>,
    ) -> Self {
        let mut flags = Self::default();
        for argument in arguments {
            match argument.strip_prefix('@').and_then(&read) {
                Some(text) => text.as_ref().lines().for_each(|line| flags.push(line)),
                None => flags.push(argument),
            }
        }
        flags
    }

    fn push(&mut self, argument: &str) {
        match self.pending.take().map(|key| (key, Some(argument))).or_else(|| option(argument)) {
            Some((key, None)) => self.pending = Some(key),
            Some((Key::Cfg, Some(name))) => self.coprocessor_on |= name.trim() == COPROCESSOR_CFG,
            Some((Key::Codegen, Some(setting))) => match setting.split_once('=') {
                Some(("target-cpu" | "target_cpu", name)) => self.cpu = features::of_cpu(name),
                Some(("target-feature" | "target_feature", list)) => self.changes.extend(list),
                _ => {}
            },
            Some((Key::Other, Some(_))) | None => {}
        }
    }
}

/// The option that `argument` starts, if that takes a value, and the value if it is attached.
fn option(argument: &str) -> Option<(Key, Option<&str>)> {
    if let Some(long) = argument.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |it| (it.0, Some(it.1)));
        return match name {
            // rustc takes a short name after two dashes too.
            "codegen" | "C" => Some((Key::Codegen, value)),
            "cfg" => Some((Key::Cfg, value)),
            _ if LONG_SWITCHES.contains(&name) || name.strip_prefix(SHORT_SWITCHES) == Some("") => {
                None
            }
            _ => Some((Key::Other, value)),
        };
    }
    // Switches may lead a short option, as in `-OCtarget-cpu=cortex-m4`.
    let mut letters = argument.strip_prefix('-')?.trim_start_matches(SHORT_SWITCHES).chars();
    let key = if letters.next()? == 'C' { Key::Codegen } else { Key::Other };
    Some((key, Some(letters.as_str()).filter(|value| !value.is_empty())))
}
