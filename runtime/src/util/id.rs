//! Random ids, and hashes that stay the same in every release because they are stored.

/// Asks the system every time. A generator or a buffer in this process would be copied along with
/// it, by a fork or a snapshot of its machine, and both copies would draw the same ids.
fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    // A `HashMap` panics in the same case, so no program gets this far without random bytes.
    getrandom::fill(&mut bytes).expect("the system gives no random bytes");
    bytes
}

/// 64 random bits. It costs a system call, so a step must not need it.
pub(crate) fn random() -> u64 {
    u64::from_ne_bytes(random_bytes())
}

/// A random number for a head's version, which databases store as signed.
pub(crate) fn random_63_bits() -> u64 {
    random() >> 1
}

/// 100 random bits as 20 lower-case letters and digits.
pub(crate) fn random_text() -> String {
    const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let bits = u128::from_ne_bytes(random_bytes());
    (0..20)
        .map(|place| char::from(DIGITS[(bits >> (5 * place)) as usize & 31]))
        .collect()
}

/// Derives an id from `seed` and `part` with the SplitMix64 finalizer.
#[inline]
pub(crate) const fn derive(seed: u64, part: u64) -> u64 {
    let mut x = seed.wrapping_add(part.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// The FNV-1a hash of `text`.
pub const fn hash_text(text: &str) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    let mut rest = text.as_bytes();
    while let [byte, tail @ ..] = rest {
        hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
        rest = tail;
    }
    hash
}
