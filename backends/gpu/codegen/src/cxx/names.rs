//! From whatever a user calls things to distinct C++ identifiers.

use rustc_hash::{FxHashMap, FxHashSet};

/// Keywords, lower-case macros of some compiler, and whatever a printed function refers to.
const RESERVED: &str = "\
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr \
    constinit continue decltype default delete do double dynamic_cast else enum explicit export \
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq \
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict \
    return short signed sizeof static static_assert static_cast struct switch template this \
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void \
    volatile wchar_t while xor xor_eq \
    assert errno i386 linux math_errhandling stderr stdin stdout unix blockDim blockIdx gridDim \
    threadIdx warpSize i64 u64 \
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fma \
    fabsf copysignf fmax fmin fmod hypot log log10 log1p log2 pow sin sinh sqrt tan tanh trunc \
    signed_quotient signed_remainder to_signed to_unsigned unsigned_quotient unsigned_remainder";

/// Longer names are cut to this.
const LONGEST: usize = 64;

/// The identifier nearest to `name`. It has no underscore at either end, and none doubled.
pub(super) fn identifier(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut text = words.collect::<Vec<_>>().join("_");
    if !text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        text.insert(0, 'v');
    }
    text[..text.len().min(LONGEST)].trim_end_matches('_').into()
}

fn is_reserved(name: &str) -> bool {
    let may_be_macro = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().filter(char::is_ascii_uppercase).count() > 1;
    may_be_macro
        || ["cuda", "hip"].iter().any(|vendor| name.starts_with(vendor))
        || RESERVED.split(' ').any(|word| word == name)
}

/// The identifiers of one function.
#[derive(Debug, Default)]
pub(super) struct Names {
    taken: FxHashSet<String>,
    /// The last suffix that was given to each stem.
    suffixes: FxHashMap<String, usize>,
}

impl Names {
    /// A new identifier, as near to `name` as may be.
    pub fn fresh(&mut self, name: &str) -> String {
        let stem = identifier(name);
        let end = if is_reserved(&stem) { "_" } else { "" };
        let mut candidate = format!("{stem}{end}");
        while !self.taken.insert(candidate.clone()) {
            let suffix = self.suffixes.entry(stem.clone()).or_insert(1);
            *suffix += 1;
            candidate = format!("{stem}_{suffix}{end}");
        }
        candidate
    }

    /// A new identifier for a value that has no name.
    pub fn temporary(&mut self) -> String {
        loop {
            let count = self.suffixes.entry(String::new()).or_default();
            let candidate = format!("t{count}");
            *count += 1;
            if self.taken.insert(candidate.clone()) {
                return candidate;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_a_distinct_identifier() {
        let mut names = Names::default();
        let given = ["u", "u", "u_2", "new", "new_", "NAN", "σ", "τ", "0", "__a\"*/\n b__", "F"];
        let expected =
            ["u", "u_2", "u_2_2", "new_", "new_2_", "NAN_", "v", "v_2", "v0", "a_b", "F"];
        assert_eq!(given.map(|name| names.fresh(name)), expected);
    }
}
