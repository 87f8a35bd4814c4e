//! A namespace and a key as one string that sorts as the pair does. This is a stored format.
//!
//! Each label is `/`, its text and U+0001. Then come `#` and the key. In that text U+0000 to U+0002
//! are written as U+0002 and a digit, so the end of a label sorts before anything that a longer
//! label could go on with.

use super::Namespace;
use crate::{
    error::{Error, ErrorKind},
    limits::{MAX_NAMESPACE_LABELS, MAX_STORE_KEY_BYTES},
};

/// Starts a label. `AFTER_LABELS` is the next character, and so sorts after all labels.
const LABEL: char = '/';
const AFTER_LABELS: char = '0';
/// Starts the key. `AFTER_KEYS` is the next character, and so sorts after all keys.
const KEY: char = '#';
const AFTER_KEYS: char = '$';
const END: char = '\u{1}';
const ESCAPE: char = '\u{2}';

/// Where an entry is: text without NUL, of at most [`Address::MAX_BYTES`]. Compare it by bytes,
/// never by a collation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(String);

impl Address {
    /// The most bytes in an address or in a bound of a [`Span`]. It fits an index of PostgreSQL and
    /// of MySQL.
    pub const MAX_BYTES: usize = 2 * (MAX_STORE_KEY_BYTES + MAX_NAMESPACE_LABELS + 1);

    /// An address as it was stored.
    pub fn new(stored: impl Into<String>) -> Self {
        Self(stored.into())
    }

    /// The text to store.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn of(namespace: &Namespace, key: &str) -> Result<Self, Error> {
        check_size(namespace, key)?;
        let mut text = marked(namespace.labels(), KEY).0;
        escape(key, &mut text);
        Ok(Self(text))
    }

    /// What the address of everything under these labels starts with.
    pub(super) fn start_of(labels: &[String]) -> String {
        let mut start = marked(labels, KEY).0;
        start.pop();
        start
    }

    /// This address under the labels whose [start](Self::start_of) is given.
    pub(super) fn behind(&self, start: &str) -> Self {
        Self(format!("{start}{}", self.0))
    }

    /// The least address that is greater.
    pub(super) fn successor(&self) -> Self {
        Self(format!("{}{END}", self.0))
    }

    /// The least address past the items that are directly in the namespace.
    pub(super) fn after_keys_of(labels: &[String]) -> Self {
        marked(labels, AFTER_KEYS)
    }

    /// The least address past the namespace and all below it.
    pub(super) fn after_all_of(labels: &[String]) -> Self {
        marked(labels, AFTER_LABELS)
    }

    /// The namespace and the key.
    pub(crate) fn split(&self) -> Result<(Namespace, String), Error> {
        let parts = || {
            let mut parts = self.0.split(END);
            let key = unescape(parts.next_back()?.strip_prefix(KEY)?)?;
            let labels = parts
                .map(|label| unescape(label.strip_prefix(LABEL)?))
                .collect::<Option<_>>()?;
            Some((Namespace(labels), key))
        };
        parts().ok_or_else(|| {
            let text = &self.0;
            let message = format!("the store has a damaged address, {text:?}; delete that entry");
            Error::new(ErrorKind::Decode, message)
        })
    }
}

/// The addresses from a start up to, but without, an end. The start is always the lesser.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    start: Address,
    end: Address,
}

impl Span {
    /// The least address in the span.
    pub fn start(&self) -> &Address {
        &self.start
    }

    /// The least address past the span.
    pub fn end(&self) -> &Address {
        &self.end
    }

    /// Whether `address` is in the span.
    pub fn contains(&self, address: &Address) -> bool {
        (&self.start..&self.end).contains(&address)
    }

    pub(crate) fn only(address: Address) -> Self {
        Self {
            end: address.successor(),
            start: address,
        }
    }

    pub(super) fn behind(&self, start: &str) -> Self {
        Self {
            start: self.start.behind(start),
            end: self.end.behind(start),
        }
    }

    /// The namespace and all below it.
    pub(crate) fn under(prefix: &Namespace) -> Result<Self, Error> {
        Ok(Self {
            start: Address::of(prefix, "")?,
            end: Address::after_all_of(prefix.labels()),
        })
    }

    /// What is left of the span from `start` on.
    pub(super) fn rest_from(self, start: Address) -> Option<Self> {
        (start < self.end).then(|| Self {
            start: start.max(self.start),
            end: self.end,
        })
    }
}

fn check_size(namespace: &Namespace, key: &str) -> Result<(), Error> {
    let labels = namespace.labels();
    let bytes = key.len() + labels.iter().map(String::len).sum::<usize>();
    let message = if labels.len() > MAX_NAMESPACE_LABELS {
        format!(
            "the namespace has {} labels and the limit is {MAX_NAMESPACE_LABELS}; join some",
            labels.len()
        )
    } else if bytes > MAX_STORE_KEY_BYTES {
        format!(
            "the namespace and key have {bytes} bytes together and the limit is \
             {MAX_STORE_KEY_BYTES}; use a hash, and keep the long text in the value"
        )
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::InvalidStoreKey, message))
}

/// The escaped labels, followed by `mark`.
fn marked(labels: &[String], mark: char) -> Address {
    let mut text = String::new();
    for label in labels {
        text.push(LABEL);
        escape(label, &mut text);
        text.push(END);
    }
    text.push(mark);
    Address(text)
}

fn escape(text: &str, escaped: &mut String) {
    for character in text.chars() {
        match character {
            '\0'..=ESCAPE => escaped.extend([ESCAPE, char::from(b'0' + character as u8)]),
            _ => escaped.push(character),
        }
    }
}

fn unescape(escaped: &str) -> Option<String> {
    let mut text = String::with_capacity(escaped.len());
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        text.push(if character == ESCAPE {
            char::from_u32(characters.next()?.to_digit(3)?)?
        } else {
            character
        });
    }
    Some(text)
}
