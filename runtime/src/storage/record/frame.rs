//! The header of every stored value: its format, its kind, and the CRC-32 of all its other bytes.
//!
//! Later formats keep this header, so that damage is never mistaken for one of them. See
//! `docs/format.md`.

use crate::error::{Error, ErrorKind};

/// The format of the first release. Whatever it can hold is still written in it.
pub(crate) const FORMAT: u8 = 1;
/// The format that adds timers and rows.
pub(crate) const FORMAT_2: u8 = 2;
const HEADER_BYTES: usize = 6;

/// What follows the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Checkpoint = b'c' as isize,
    Note = b'n' as isize,
    Item = b'i' as isize,
    Row = b'r' as isize,
    /// A value of another kind, encrypted. A build without the feature `encryption` must know it
    /// too.
    Envelope = b'e' as isize,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Damaged,
    Newer(u8),
}

/// A header, with room for a body to be appended before [`finish`].
#[inline]
pub(crate) fn begin(kind: Kind, body_bytes: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(HEADER_BYTES + body_bytes);
    bytes.extend([FORMAT, kind as u8, 0, 0, 0, 0]);
    bytes
}

/// Marks a frame that has been begun as one that the first release must not read.
pub(crate) fn raise_to_format_2(bytes: &mut [u8]) {
    bytes[0] = FORMAT_2;
}

#[inline]
pub(crate) fn finish(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = checksum(&bytes[..2], &bytes[HEADER_BYTES..]);
    bytes[2..HEADER_BYTES].copy_from_slice(&checksum);
    bytes
}

fn checksum(before: &[u8], body: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(before);
    crc.update(body);
    crc.finalize().to_le_bytes()
}

/// Checks the header, and returns the kind and the body.
pub(crate) fn open(bytes: &[u8]) -> Result<(Kind, &[u8]), Fault> {
    let (header, body) = bytes
        .split_first_chunk::<HEADER_BYTES>()
        .ok_or(Fault::Damaged)?;
    let [format, kind, stored_checksum @ ..] = *header;
    if stored_checksum != checksum(&[format, kind], body) {
        return Err(Fault::Damaged);
    }
    if format > FORMAT_2 {
        return Err(Fault::Newer(format));
    }
    let kinds = [
        Kind::Checkpoint,
        Kind::Note,
        Kind::Item,
        Kind::Row,
        Kind::Envelope,
    ];
    match kinds.into_iter().find(|&known| known as u8 == kind) {
        Some(kind) if format >= FORMAT => Ok((kind, body)),
        _ => Err(Fault::Damaged),
    }
}

/// [`open`] for a reader without a key. `what` names the value, and `None` means that it is
/// damaged.
pub(crate) fn open_plain(
    bytes: &[u8],
    what: impl FnOnce() -> String,
) -> Result<Option<(Kind, &[u8])>, Error> {
    match open(bytes) {
        Ok((Kind::Envelope, _)) => {
            let message = format!(
                "{} is encrypted; open the database as `Encrypted::new(database, key)`",
                what()
            );
            Err(Error::new(ErrorKind::MissingEncryptionKey, message))
        }
        Err(Fault::Newer(format)) => Err(Error::new(
            ErrorKind::NewerFormat,
            format!("{} {}", what(), too_new(format)),
        )),
        opened => Ok(opened.ok()),
    }
}

pub(crate) fn too_new(format: u8) -> String {
    format!("has format {format}, and this release reads up to {FORMAT_2}; upgrade stategraph")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sound_header_is_of_a_later_format() {
        let framed = |format, kind| finish(vec![format, kind, 0, 0, 0, 0, 7]);
        assert_eq!(open(&framed(1, b'i')), Ok((Kind::Item, &[7][..])));
        assert_eq!(
            [open(&framed(3, b'i')), open(&framed(9, b'?'))],
            [Err(Fault::Newer(3)), Err(Fault::Newer(9))]
        );
        assert_eq!(
            [open(&framed(0, b'i')), open(&framed(1, b'?'))],
            [Err(Fault::Damaged), Err(Fault::Damaged)]
        );
        for bit in 0..7 * 8 {
            let mut flipped = framed(1, b'i');
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(
                [open(&flipped), open(&flipped[..bit / 8])],
                [Err(Fault::Damaged), Err(Fault::Damaged)]
            );
        }
    }
}
