//! The options of a resource string.

use std::str::FromStr;

use crate::{Error, Result};

/// What [`parse_flag`] accepts, for messages.
#[doc(hidden)]
pub const FLAG_VALUES: &str = "`true`, `false`, `1` or `0`";

/// The value of an option or a variable that is on or off.
#[doc(hidden)]
pub fn parse_flag(text: &str) -> Option<bool> {
    match text {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// The `name=value` pairs that follow a resource's colon, separated by commas or further colons.
///
/// A backend reads those that it knows. Any other is then reported as an error.
#[derive(Clone, Debug, Default)]
pub struct Options {
    given: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl Options {
    #[doc(hidden)]
    pub fn parse(text: &str) -> Result<Self> {
        let mut given: Vec<(String, String)> = Vec::new();
        for setting in text.split([',', ':']).map(str::trim).filter(|setting| !setting.is_empty()) {
            let bad = |expected: &str| Error::BadSetting {
                setting: setting.into(),
                expected: expected.into(),
            };
            let (name, value) = setting.split_once('=').ok_or_else(|| bad("`name=value`"))?;
            if given.iter().any(|(earlier, _)| earlier == name.trim()) {
                return Err(bad("each option at most once"));
            }
            given.push((name.trim().into(), value.trim().into()));
        }
        Ok(Self { given, known: Vec::new() })
    }

    /// The value of an option, if it was given. `expected` describes the values that parse.
    pub fn get<T: FromStr>(&mut self, name: &'static str, expected: &str) -> Result<Option<T>> {
        self.known.push(name);
        let Some((_, value)) = self.given.iter().find(|(other, _)| other == name) else {
            return Ok(None);
        };
        let bad =
            |_| Error::BadSetting { setting: format!("{name}={value}"), expected: expected.into() };
        value.parse().map(Some).map_err(bad)
    }

    /// Whether an option is `true` or `1`, rather than `false`, `0` or absent.
    pub fn flag(&mut self, name: &'static str) -> Result<bool> {
        let Some(value) = self.get::<String>(name, FLAG_VALUES)? else { return Ok(false) };
        parse_flag(&value).ok_or_else(|| Error::BadSetting {
            setting: format!("{name}={value}"),
            expected: FLAG_VALUES.into(),
        })
    }

    /// `name` followed by these options, as a resource string.
    pub fn resource(&self, name: &str) -> String {
        let settings: Vec<_> =
            self.given.iter().map(|(name, value)| format!("{name}={value}")).collect();
        if settings.is_empty() { name.into() } else { format!("{name}:{}", settings.join(",")) }
    }

    /// Fails if an option was given that has not been asked for.
    pub fn ensure_all_read(&self) -> Result<()> {
        let Some((name, value)) =
            self.given.iter().find(|(name, _)| !self.known.contains(&name.as_str()))
        else {
            return Ok(());
        };
        let expected = match self.known.as_slice() {
            [] => "no options for this backend".into(),
            known => format!("one of this backend's options: {}", known.join(", ")),
        };
        Err(Error::BadSetting { setting: format!("{name}={value}"), expected })
    }
}
