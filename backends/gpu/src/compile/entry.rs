//! The format of one file of the disk cache: a mark, a checksum of the rest, the digest of the
//! request, the length of the log, the log, and the code. Numbers are little-endian.

use twox_hash::XxHash3_128;

const MARK: &[u8] = b"quadrille kernel 1\n";

/// Machine code, and what the compiler said as it made it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Binary {
    pub code: Vec<u8>,
    pub log: String,
}

pub(super) fn encode(digest: u128, Binary { code, log }: &Binary) -> Vec<u8> {
    let log_len = (log.len() as u64).to_le_bytes();
    seal(&[&digest.to_le_bytes()[..], &log_len, log.as_bytes(), code].concat())
}

/// Puts the mark and the checksum before the rest of a file.
pub(super) fn seal(body: &[u8]) -> Vec<u8> {
    [MARK, &XxHash3_128::oneshot(body).to_le_bytes(), body].concat()
}

/// The binary in a file, if that is whole and answers the request.
pub(super) fn decode(digest: u128, file: &[u8]) -> Option<Binary> {
    let (checksum, body) = file.strip_prefix(MARK)?.split_first_chunk()?;
    if u128::from_le_bytes(*checksum) != XxHash3_128::oneshot(body) {
        return None;
    }
    let (log_len, rest) = body.strip_prefix(&digest.to_le_bytes())?.split_first_chunk()?;
    let (log, code) = rest.split_at_checked(u64::from_le_bytes(*log_len).try_into().ok()?)?;
    Some(Binary { code: code.into(), log: str::from_utf8(log).ok()?.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_entry_for_the_same_request_is_trusted() {
        let binary = Binary { code: (0..=255).collect(), log: "Used 12 registers".into() };
        let file = encode(7, &binary);
        assert_eq!(decode(7, &file), Some(binary));
        assert_eq!(decode(8, &file), None);
        for place in 0..file.len() {
            assert_eq!(decode(7, &file[..place]), None, "cut at {place}");
            let mut damaged = file.clone();
            damaged[place] ^= 1 << (place % 8);
            assert_eq!(decode(7, &damaged), None, "damaged at {place}");
        }
    }
}
