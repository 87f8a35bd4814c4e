//! Text that is put together at compile time, where nothing can be allocated.

/// The message of a compile error.
pub struct ConstString {
    bytes: [u8; Self::CAPACITY],
    len: usize,
}

impl ConstString {
    const CAPACITY: usize = 2048;

    pub(super) const EMPTY: Self = Self {
        bytes: [0; Self::CAPACITY],
        len: 0,
    };

    /// Leaves out a part that does not fit, so that the bytes stay valid UTF-8.
    pub(super) const fn push(&mut self, mut parts: &[&str]) {
        while let [part, rest @ ..] = parts {
            let (_, free) = self.bytes.split_at_mut(self.len);
            if let Some((room, _)) = free.split_at_mut_checked(part.len()) {
                room.copy_from_slice(part.as_bytes());
                self.len += part.len();
            }
            parts = rest;
        }
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => "this graph has a mistake in its wiring",
        }
    }
}
