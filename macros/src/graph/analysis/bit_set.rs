//! A set of small integers. Macros are built without optimization, hence the plain loops.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BitSet(Vec<u64>);

impl BitSet {
    /// An empty set with room for `0..capacity`. Sets that are combined have the same capacity.
    pub fn new(capacity: usize) -> Self {
        Self(vec![0; capacity.div_ceil(64)])
    }

    pub fn of(capacity: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self::new(capacity);
        for member in members {
            set.insert(member);
        }
        set
    }

    pub fn contains(&self, member: usize) -> bool {
        self.0[member / 64] & (1 << (member % 64)) != 0
    }

    /// Returns whether the member is new.
    pub fn insert(&mut self, member: usize) -> bool {
        let word = &mut self.0[member / 64];
        let bit = 1 << (member % 64);
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }

    pub fn remove(&mut self, member: usize) {
        self.0[member / 64] &= !(1 << (member % 64));
    }

    pub fn add_all(&mut self, other: &Self) {
        let ours = &mut self.0[..];
        let theirs = &other.0[..];
        let mut index = 0;
        while index < ours.len() {
            ours[index] |= theirs[index];
            index += 1;
        }
    }

    pub fn and(&self, other: &Self) -> Self {
        self.masked(other, 0)
    }

    pub fn without(&self, other: &Self) -> Self {
        self.masked(other, u64::MAX)
    }

    /// The intersection with `mask`, or with its complement if `flip` is all ones.
    fn masked(&self, mask: &Self, flip: u64) -> Self {
        let mut result = self.clone();
        let words = &mut result.0[..];
        let mask = &mask.0[..];
        let mut index = 0;
        while index < words.len() {
            words[index] &= mask[index] ^ flip;
            index += 1;
        }
        result
    }

    /// The members in ascending order.
    pub fn iter(&self) -> Members<'_> {
        Members {
            words: &self.0,
            next_word: 0,
            rest: 0,
        }
    }
}

pub struct Members<'a> {
    words: &'a [u64],
    next_word: usize,
    /// The bits of the word before `next_word` that are still to be returned.
    rest: u64,
}

impl Iterator for Members<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.rest == 0 {
            if self.next_word == self.words.len() {
                return None;
            }
            self.rest = self.words[self.next_word];
            self.next_word += 1;
        }
        let bit = self.rest.trailing_zeros() as usize;
        self.rest &= self.rest - 1;
        Some((self.next_word - 1) * 64 + bit)
    }
}
