//! Reading one option, or one environment variable.

use std::path::PathBuf;

use quadrille_codegen::{Dialect, Limits};
use quadrille_device::plugin::{FLAG_VALUES, Options, parse_flag};
use quadrille_device::{Error, Result};

use crate::driver::DebugInformation;

/// An option, or failing that the variable of the same name.
pub(crate) fn setting<T: Value>(options: &mut Options, name: &'static str) -> Result<Option<T>> {
    let default = variable(&format!("QUADRILLE_{}", name.to_uppercase()))?;
    Ok(option(options, name)?.or(default))
}

pub(crate) fn option<T: Value>(options: &mut Options, name: &'static str) -> Result<Option<T>> {
    options.get::<String>(name, T::EXPECTED)?.map(|text| parse(name, &text)).transpose()
}

/// The value of an environment variable. An empty one counts as unset.
pub(crate) fn variable<T: Value>(name: &str) -> Result<Option<T>> {
    path(name).map(|text| parse(name, text.to_string_lossy().trim())).transpose()
}

pub(crate) fn path(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn parse<T: Value>(name: &str, text: &str) -> Result<T> {
    T::parse(text).ok_or_else(|| Error::BadSetting {
        setting: format!("{name}={text}"),
        expected: T::EXPECTED.into(),
    })
}

/// What a setting can hold.
pub(crate) trait Value: Sized {
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;
}

impl Value for bool {
    const EXPECTED: &str = FLAG_VALUES;

    fn parse(text: &str) -> Option<Self> {
        parse_flag(text)
    }
}

impl Value for usize {
    const EXPECTED: &str = "a whole number, counting from 0";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl Value for DebugInformation {
    const EXPECTED: &str = "`none`, `lines` or `full`";

    fn parse(text: &str) -> Option<Self> {
        match text {
            "none" => Some(Self::None),
            "lines" => Some(Self::Lines),
            "full" => Some(Self::Full),
            _ => None,
        }
    }
}

impl Value for (Dialect, Limits) {
    const EXPECTED: &str = "`hip`";

    fn parse(text: &str) -> Option<Self> {
        (text == "hip").then_some((Dialect::HIP, Limits::MI300X))
    }
}

/// A size, with an optional binary suffix.
#[derive(Debug, PartialEq)]
pub(crate) struct Bytes(pub usize);

impl Value for Bytes {
    const EXPECTED: &str = "a number of bytes, such as `0`, `4096`, `512M` or `2G`";

    fn parse(text: &str) -> Option<Self> {
        let (digits, shift) = [('K', 10), ('M', 20), ('G', 30)]
            .into_iter()
            .find_map(|(suffix, shift)| Some((text.strip_suffix(suffix)?, shift)))
            .unwrap_or((text, 0));
        digits.parse::<usize>().ok()?.checked_mul(1 << shift).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_suffixes_and_do_not_wrap() {
        assert_eq!(Bytes::parse("0"), Some(Bytes(0)));
        assert_eq!(Bytes::parse("3K"), Some(Bytes(3072)));
        assert_eq!(Bytes::parse("2G"), Some(Bytes(1 << 31)));
        for bad in ["", "G", "-1", "1.5M", "2GB", "99999999999G"] {
            assert_eq!(Bytes::parse(bad), None, "{bad}");
        }
    }
}
