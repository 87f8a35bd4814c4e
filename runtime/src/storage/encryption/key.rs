//! A secret key, and its text.

use std::{fmt, str::FromStr, sync::Arc};

use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305, aead::Generate};
use zeroize::Zeroizing;

use crate::{
    error::{Error, ErrorKind},
    util::codec::hex,
};

const KEY_BYTES: usize = 32;
/// A stored format: ids derive from it. No random nonce will ever equal it.
const ID_NONCE: [u8; 24] = *b"stategraph key id, v1\0\0\0";
/// A stored format too: the start of the nonces that hide the lists by metadata.
const LIST_NONCE: [u8; 16] = *b"stategraph list\0";

/// Names a key in what it encrypted, and says nothing about the key.
pub(super) type KeyId = [u8; 8];

/// A 256-bit secret. `Debug` shows only its [`id`](Self::id), and its memory is zeroed when the
/// last clone is dropped.
///
/// The text or bytes that you made it from are yours to clear, and decrypted states are ordinary
/// memory.
///
/// ```
/// use stategraph::encryption::Key;
///
/// let key = Key::generate()?;
/// let again: Key = key.reveal().parse()?;
/// assert_eq!(again.id(), key.id());
/// # Ok::<(), stategraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Key {
    secret: Arc<Zeroizing<[u8; KEY_BYTES]>>,
    pub(super) id: KeyId,
}

impl Key {
    /// A new key from the operating system's random numbers.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidEncryptionKey`] if the system has none to give.
    pub fn generate() -> Result<Self, Error> {
        let bytes = <[u8; KEY_BYTES]>::try_generate().map_err(|cause| {
            invalid(&format!(
                "cannot make a key, because the system gave no random bytes: {cause}"
            ))
        })?;
        Ok(Self::from_bytes(&Zeroizing::new(bytes)))
    }

    /// A key that you hold as bytes, such as a data key from a key service. They must be random: a
    /// password is no key.
    pub fn from_bytes(bytes: &[u8; KEY_BYTES]) -> Self {
        // The bytes are copied straight to the heap, so that no copy is left on the stack.
        let mut secret = Arc::new(Zeroizing::new([0; KEY_BYTES]));
        Arc::make_mut(&mut secret).copy_from_slice(bytes);
        let mut key = Self {
            secret,
            id: KeyId::default(),
        };
        // The id is the start of the key stream. Only gigabytes of input could make this fail.
        let mut id = key.id;
        _ = key
            .cipher()
            .encrypt_inout_detached(&ID_NONCE.into(), &[], id.as_mut_slice().into());
        key.id = id;
        key
    }

    /// The secret itself as 64 hexadecimal digits, which `parse` reads. Put it where you keep
    /// passwords.
    pub fn reveal(&self) -> String {
        hex::encode(self.secret.as_slice())
    }

    /// The name that errors give this key. It is safe to show.
    pub fn id(&self) -> String {
        hex::encode(&self.id)
    }

    /// A number that stands for `number`, and tells nothing of it to anyone without this key. It is
    /// the start of the key stream for a nonce that ends with the number.
    pub(super) fn hide(&self, number: u64) -> u64 {
        let mut nonce = [0; 24];
        nonce[..16].copy_from_slice(&LIST_NONCE);
        nonce[16..].copy_from_slice(&number.to_be_bytes());
        let mut hidden = [0; 8];
        _ = self
            .cipher()
            .encrypt_inout_detached(&nonce.into(), &[], hidden.as_mut_slice().into());
        u64::from_be_bytes(hidden)
    }

    /// A cipher with its own copy of the key, which it zeroes when it is dropped.
    pub(super) fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new((&**self.secret).into())
    }
}

/// Reads 64 hexadecimal digits, with any white space or byte order mark around them. No error
/// repeats the text.
impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let refused = |problem: String| {
            let advice = "make one with `Key::generate` or `openssl rand -hex 32`";
            invalid(&format!(
                "a key is {} hexadecimal digits, and {problem}; {advice}",
                2 * KEY_BYTES
            ))
        };
        let length = text.chars().count();
        if length != 2 * KEY_BYTES {
            return Err(refused(format!("this text has {length} characters")));
        }
        let mut bytes = Zeroizing::new([0; KEY_BYTES]);
        for (index, character) in text.chars().enumerate() {
            let digit = character
                .to_digit(16)
                .ok_or_else(|| refused(format!("character {} is none", index + 1)))?;
            bytes[index / 2] = bytes[index / 2] << 4 | digit as u8;
        }
        Ok(Self::from_bytes(&bytes))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key")
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}

fn invalid(message: &str) -> Error {
    Error::new(ErrorKind::InvalidEncryptionKey, message)
}
