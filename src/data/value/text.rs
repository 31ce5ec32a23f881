//! A string that is cheap to make, copy and write out. Nearly every key and value is short, and is held in place.

#![allow(unsafe_code, reason = "short text is known to be UTF-8")]

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

const ROOM: usize = 22;
const EACH: u64 = u64::MAX / 255;

#[derive(Clone, PartialEq, Eq)]
pub struct Str(Form);

#[derive(Clone, PartialEq, Eq)]
enum Form {
    Short(Short),
    Long(Arc<str>),
}

#[derive(Clone, Copy, Eq)]
#[repr(C, align(8))]
struct Short {
    /// A whole `str`, then zeroes.
    bytes: [u8; ROOM],
    length: u8,
    is_word: bool,
}

/// Most keys differ in their first eight bytes.
impl PartialEq for Short {
    #[inline]
    fn eq(&self, other: &Short) -> bool {
        self.bytes[..8] == other.bytes[..8] && self.bytes[8..] == other.bytes[8..] && self.length == other.length
    }
}

impl Str {
    #[inline]
    pub fn new(text: &str) -> Str {
        // Reads of fixed size, which may overlap, need no call.
        let (given, length) = (text.as_bytes(), text.len());
        let eight = |at: usize| given[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        let four = |at: usize| given[at..].first_chunk().map_or(0, |word| u64::from(u32::from_le_bytes(*word)));
        let (first, second, third, is_plain) = if length > ROOM {
            return Str(Form::Long(text.into()));
        } else if length > 16 {
            let (first, second, last) = (eight(0), eight(8), eight(length - 8));
            (first, second, last >> (8 * (24 - length)), are_plain(faults(first) | faults(second) | faults(last)))
        } else if length > 8 {
            let (first, last) = (eight(0), eight(length - 8));
            (first, last >> (8 * (16 - length)), 0, are_plain(faults(first) | faults(last)))
        } else {
            let word = match length {
                4.. => four(0) | four(length - 4) << (8 * (length - 4)),
                _ => given.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
            };
            // Zeroes are faults, but a fault never reaches the bytes before it.
            (
                word,
                0,
                0,
                are_plain(faults(word).unbounded_shl(64 - 8 * length as u32)) && (length > 5 || !is_keyword(word)),
            )
        };
        let mut bytes = [0; ROOM];
        bytes[..8].copy_from_slice(&first.to_le_bytes());
        bytes[8..16].copy_from_slice(&second.to_le_bytes());
        bytes[16..].copy_from_slice(&third.to_le_bytes()[..ROOM - 16]);
        Str(Form::Short(Short { bytes, length: length as u8, is_word: is_plain && bytes[0].is_ascii_alphabetic() }))
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            // SAFETY: `new` copied a `str` of that length, which is at most `ROOM`.
            Form::Short(short) => unsafe { str::from_utf8_unchecked(short.bytes.get_unchecked(..short.length.into())) },
            Form::Long(text) => text,
        }
    }

    /// It needs no quotes in YAML and no escape in JSON: a letter, then only `#` to `~` without a colon or a
    /// backslash, and nothing that spells a boolean or null.
    #[inline(always)]
    pub fn is_word(&self) -> bool {
        match &self.0 {
            Form::Short(short) => short.is_word,
            Form::Long(text) => is_long_word(text.as_bytes()),
        }
    }

    #[inline(always)]
    pub fn push_to(&self, out: &mut String) {
        match &self.0 {
            Form::Short(short) => {
                let end = out.len() + usize::from(short.length);
                // SAFETY: a `str` followed by zeroes is UTF-8.
                out.push_str(unsafe { str::from_utf8_unchecked(&short.bytes) });
                out.truncate(end);
            }
            Form::Long(text) => out.push_str(text),
        }
    }
}

#[inline(never)]
fn is_long_word(bytes: &[u8]) -> bool {
    let of = |word: &[u8; 8]| faults(u64::from_le_bytes(*word));
    let found = bytes.as_chunks().0.iter().fold(bytes.last_chunk().map_or(0, of), |found, word| found | of(word));
    are_plain(found) && bytes[0].is_ascii_alphabetic()
}

/// Sets the top bit of the first byte that no word may hold, and perhaps of later ones.
#[inline(always)]
fn faults(word: u64) -> u64 {
    let equals = |byte: u8| (word ^ (EACH * u64::from(byte))).wrapping_sub(EACH);
    word | word.wrapping_sub(EACH * 0x23) | word.wrapping_add(EACH) | equals(b':') | equals(b'\\')
}

#[inline(always)]
fn are_plain(faults: u64) -> bool {
    faults & (EACH * 0x80) == 0
}

/// In any case. The bit that makes a letter small makes the zeroes spaces.
#[inline(always)]
fn is_keyword(word: u64) -> bool {
    let small = (word | (EACH * 0x20)).to_le_bytes();
    matches!(
        &small,
        b"true    "
            | b"false   "
            | b"null    "
            | b"yes     "
            | b"no      "
            | b"on      "
            | b"off     "
            | b"y       "
            | b"n       "
    )
}

impl Default for Str {
    fn default() -> Str {
        Str(Form::Short(Short { bytes: [0; ROOM], length: 0, is_word: false }))
    }
}

impl std::ops::Deref for Str {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl Borrow<str> for Str {
    fn borrow(&self) -> &str {
        self
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl Ord for Str {
    fn cmp(&self, other: &Str) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Str) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Str {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

macro_rules! interchangeable_with {
    ($($other:ty),+) => {$(
        impl From<$other> for Str {
            #[inline]
            fn from(text: $other) -> Str {
                Str::new(&text)
            }
        }

        impl PartialEq<$other> for Str {
            #[inline]
            fn eq(&self, other: &$other) -> bool {
                self.as_str() == &other[..]
            }
        }

        impl PartialEq<Str> for $other {
            #[inline]
            fn eq(&self, other: &Str) -> bool {
                other == self
            }
        }
    )+};
}
interchangeable_with!(&str, String, &String, Cow<'_, str>);

impl PartialEq<str> for Str {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl From<Str> for String {
    fn from(text: Str) -> String {
        text.as_str().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_letter_at_any_place_is_kept_and_judged() {
        for (length, letter) in (1..40).flat_map(|length| ('\0'..='\u{100}').map(move |letter| (length, letter))) {
            for at in 0..length {
                let text = format!("{}{letter}{}", &"abcdefghij".repeat(4)[..at], "z".repeat(length - at - 1));
                let (held, mut pushed) = (Str::new(&text), "é".to_owned());
                held.push_to(&mut pushed);
                let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
                    && text.bytes().all(|byte| matches!(byte, b'#'..=b'~') && byte != b':' && byte != b'\\')
                    && !["y", "n"].contains(&text.to_lowercase().as_str());
                assert_eq!((held.as_str(), &pushed[2..], held.is_word()), (&*text, &*text, is_word));
            }
        }
        assert_eq!(size_of::<crate::data::value::Value>(), 24);
    }
}
