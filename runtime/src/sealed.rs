//! Recognises an encrypted value, so that a build without the feature `encryption` does not call one damaged.
//!
//! This is a stored format: [`MARK`], the envelope's version, and the CRC-32 of the version and of all that follows.

use crate::error::{Error, ErrorKind};

/// In the place of the format of a record or an item, none of which will ever have this number.
pub(crate) const MARK: u8 = 0xEC;
pub(crate) const HEADER_BYTES: usize = 6;

/// Of a value that has at least its header.
pub(crate) fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&bytes[1..2]);
    crc.update(&bytes[HEADER_BYTES..]);
    crc.finalize().to_le_bytes()
}

pub(crate) fn has_checksum(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES && bytes[2..HEADER_BYTES] == checksum(bytes)
}

/// For a reader of plain values. `what` names this one.
pub(crate) fn refuse(bytes: &[u8], what: impl FnOnce() -> String) -> Result<(), Error> {
    if bytes.first() == Some(&MARK) && has_checksum(bytes) {
        let message = format!("{} is encrypted; open the database as `Encrypted::new(database, key)`", what());
        return Err(Error::new(ErrorKind::MissingEncryptionKey, message));
    }
    Ok(())
}
