//! Seals and opens one value, as `docs/format.md` specifies.
//!
//! The body of its frame is the key's id, the nonce, the ciphertext and the tag. The frame's
//! checksum does not protect against tampering, as the tag does. It only tells a flipped bit from a
//! wrong key.

use chacha20poly1305::{AeadInOut, aead::Generate};

use super::key::{Key, KeyId};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::row,
        checkpoint::ThreadId,
        record::{
            damaged, frame,
            frame::{FORMAT, Fault, Kind},
        },
        store::Address,
    },
    util::codec::hex,
};

type Nonce = [u8; 24];
type Tag = [u8; 16];

/// Where a value is stored. This is authenticated with the value, so a copy elsewhere does not
/// open.
#[derive(Clone, Copy)]
pub(super) enum Location<'a> {
    Record(&'a ThreadId, u64),
    Item(&'a Address),
    /// The row with this key.
    Row(&'a str),
}

impl Location<'_> {
    /// The bytes that bind a value to this location. Only the last part varies in length, so no two
    /// locations give the same bytes.
    fn associated_data(self, key: &KeyId) -> Vec<u8> {
        match self {
            Self::Record(thread, sequence) => [
                &[FORMAT, b'r'][..],
                key,
                &sequence.to_le_bytes(),
                thread.as_str().as_bytes(),
            ]
            .concat(),
            Self::Item(address) => [&[FORMAT, b'i'][..], key, address.as_str().as_bytes()].concat(),
            Self::Row(row) => [&[FORMAT, b'w'][..], key, row.as_bytes()].concat(),
        }
    }

    fn error(self, kind: ErrorKind, problem: &str) -> Error {
        match self {
            Self::Record(thread, sequence) => {
                Error::new(kind, format!("record {sequence} {problem}")).on_thread(thread.as_str())
            }
            Self::Item(address) => match address.describe() {
                Ok(item) => Error::new(kind, format!("{item} {problem}")),
                Err(damaged) => damaged,
            },
            Self::Row(key) => {
                let message = format!("{} {problem}", row::describe(key));
                row::on_its_thread(key, Error::new(kind, message))
            }
        }
    }

    fn damaged(self, how: &str) -> Error {
        match self {
            Self::Record(thread, sequence) => damaged(sequence, how).on_thread(thread.as_str()),
            Self::Row(key) => row::damaged(key, how),
            Self::Item(_) => self.error(
                ErrorKind::Decode,
                &format!("{how}; put it again or delete it"),
            ),
        }
    }
}

/// The key that writes, and what else may be read.
#[derive(Clone, Debug)]
pub(super) struct KeyRing {
    pub(super) writing: Key,
    pub(super) reading: Vec<Key>,
    pub(super) reads_unencrypted: bool,
}

impl KeyRing {
    pub(super) fn seal(&self, location: Location<'_>, plain: &[u8]) -> Result<Vec<u8>, Error> {
        let refused = |cause: String| {
            location.error(ErrorKind::Encode, &format!("cannot be encrypted: {cause}"))
        };
        let nonce = Nonce::try_generate().map_err(|cause| refused(cause.to_string()))?;
        let added = size_of::<KeyId>() + size_of::<Nonce>() + size_of::<Tag>();
        let mut bytes = frame::begin(Kind::Envelope, plain.len() + added);
        for part in [&self.writing.id[..], &nonce, plain] {
            bytes.extend_from_slice(part);
        }
        let start = bytes.len() - plain.len();
        let cipher = self.writing.cipher();
        let bound_to = location.associated_data(&self.writing.id);
        let tag = cipher
            .encrypt_inout_detached(&nonce.into(), &bound_to, (&mut bytes[start..]).into())
            .map_err(|cause| refused(cause.to_string()))?;
        bytes.extend_from_slice(&tag);
        Ok(frame::finish(bytes))
    }

    /// Turns `bytes` into their plain text, and says whether they were sealed with the key that now
    /// writes.
    pub(super) fn open(&self, location: Location<'_>, bytes: &mut Vec<u8>) -> Result<bool, Error> {
        let start = match frame::open(bytes) {
            Ok((Kind::Envelope, body)) => bytes.len() - body.len(),
            Ok(_) if self.reads_unencrypted => return Ok(false),
            Ok(_) => {
                let problem = "is not encrypted; if it is from before encryption was turned on, \
                               allow it with `with_unencrypted_reads` and rotate";
                return Err(location.error(ErrorKind::NotEncrypted, problem));
            }
            Err(Fault::Newer(format)) => {
                return Err(location.error(ErrorKind::NewerFormat, &frame::too_new(format)));
            }
            Err(Fault::Damaged) => return Err(location.damaged("fails its checksum")),
        };
        let (id, nonce, text, tag) =
            split(&mut bytes[start..]).ok_or_else(|| location.damaged("is cut short"))?;
        let cipher = self.find(location, &id)?.cipher();
        let bound_to = location.associated_data(&id);
        let length = text.len();
        cipher
            .decrypt_inout_detached(&nonce.into(), &bound_to, text.into(), &tag.into())
            .map_err(|_| location.damaged("was altered, or encrypted for another place"))?;
        bytes.truncate(bytes.len() - size_of::<Tag>());
        bytes.drain(..bytes.len() - length);
        Ok(id == self.writing.id)
    }

    fn find(&self, location: Location<'_>, id: &KeyId) -> Result<&Key, Error> {
        let all = || [&self.writing].into_iter().chain(&self.reading);
        all().find(|key| key.id == *id).ok_or_else(|| {
            let id = hex::encode(id);
            let given = all().map(Key::id).collect::<Vec<_>>().join(", ");
            let problem = format!(
                "is encrypted with the key whose id is {id}, and this program has only {given}; \
                 check the key, or add that one with `with_read_key`"
            );
            location.error(ErrorKind::MissingEncryptionKey, &problem)
        })
    }
}

fn split(body: &mut [u8]) -> Option<(KeyId, Nonce, &mut [u8], Tag)> {
    let (id, rest) = body.split_first_chunk_mut()?;
    let (nonce, rest) = rest.split_first_chunk_mut()?;
    let (text, tag) = rest.split_last_chunk_mut()?;
    Some((*id, *nonce, text, *tag))
}
