//! Reads only what replaying needs of a checkpoint, without allocating.
//!
//! This is a second reader beside serde's. It stays because loading a long thread pays for every
//! record after the last snapshot, and with the full decoder the benchmark's load loses over a
//! third of its speed. `docs/architecture.md` has the figures.
//!
//! It cannot give a different answer: whatever is unusual or damaged gives `None`, and is left to
//! the full decoder, which alone reports errors.

use super::{Checkpoint, StoredWrite};
use crate::{
    storage::{
        checkpoint::Record,
        record::{frame, frame::Kind},
    },
    util::codec::Blob,
};

pub(crate) enum Skimmed<'a> {
    /// A checkpoint of the root graph.
    Step(SkimmedStep<'a>),
    /// A note, or a checkpoint of a subgraph.
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct SkimmedStep<'a> {
    pub(crate) parent: u64,
    /// The fields after `parent`.
    rest: Cursor<'a>,
}

pub(crate) fn skim(record: &Record) -> Option<Skimmed<'_>> {
    let mut cursor = match frame::open(&record.bytes).ok()? {
        (Kind::Checkpoint, body) => Cursor(body),
        (kind, _) => return (kind == Kind::Note).then_some(Skimmed::Other),
    };
    if cursor.array()? != Checkpoint::FIELDS {
        return None;
    }
    let path_len = cursor.array()?;
    if path_len > 0 {
        return Some(Skimmed::Other);
    }
    Some(Skimmed::Step(SkimmedStep {
        parent: cursor.number()?,
        rest: cursor,
    }))
}

impl SkimmedStep<'_> {
    /// Sets the `writes` and `whole` of `into`, in the memory of those that it has. Their nodes are
    /// left unnamed.
    pub(crate) fn read_writes(self, into: &mut Checkpoint) -> Option<()> {
        let mut cursor = self.rest;
        let _base = cursor.number()?;
        let _run = cursor.number()?;
        let _step = cursor.number()?;
        let _source = cursor.bytes()?;
        let _created_ms = cursor.number()?;
        let _schema = cursor.number()?;
        into.writes.resize_with(cursor.array()?, Vec::new);
        for batch in &mut into.writes {
            batch.resize_with(cursor.array()?, || StoredWrite {
                node: "".into(),
                update: Blob::default(),
            });
            for write in batch {
                let _fields = cursor.array()?;
                let _node = cursor.bytes()?;
                cursor.bytes()?.clone_into(&mut write.update.0);
            }
        }
        into.whole = if cursor.nil() {
            None
        } else {
            Some(Blob(cursor.bytes()?.to_vec()))
        };
        // The next field is the snapshot. If there is one, the writes are in it and must not be
        // replayed.
        cursor.nil().then_some(())
    }
}

/// The unread MessagePack.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn big_endian(&mut self, len: usize) -> Option<u64> {
        Some(
            self.take(len)?
                .iter()
                .fold(0, |number, &byte| number << 8 | u64::from(byte)),
        )
    }

    fn nil(&mut self) -> bool {
        self.0.first() == Some(&0xc0) && self.take(1).is_some()
    }

    /// A small negative number is skipped rightly but read wrongly. Only a step can be one, and
    /// that is not used.
    fn number(&mut self) -> Option<u64> {
        match *self.0.split_off_first()? {
            small @ (..=0x7f | 0xe0..) => Some(small.into()),
            marker @ 0xcc..=0xcf => self.big_endian(1 << (marker - 0xcc)),
            _ => None,
        }
    }

    /// Reads an array's length, unless it is more than the remaining bytes could hold.
    fn array(&mut self) -> Option<usize> {
        let len = match *self.0.split_off_first()? {
            short @ 0x90..=0x9f => (short - 0x90).into(),
            marker @ 0xdc..=0xdd => self.big_endian(2 << (marker - 0xdc))?,
            _ => return None,
        };
        usize::try_from(len).ok().filter(|&len| len <= self.0.len())
    }

    /// Reads the bytes of a text or a blob.
    fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = match *self.0.split_off_first()? {
            short @ 0xa0..=0xbf => (short - 0xa0).into(),
            marker @ 0xc4..=0xc6 => self.big_endian(1 << (marker - 0xc4))?,
            marker @ 0xd9..=0xdb => self.big_endian(1 << (marker - 0xd9))?,
            _ => return None,
        };
        self.take(len.try_into().ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::record::{Fact, Note, PathSegment, StoredSnapshot};

    fn replayed(checkpoint: &Checkpoint) -> (Vec<Vec<&Blob>>, &Option<Blob>) {
        // Whoever adds a field must decide here whether replaying needs it.
        #[rustfmt::skip]
        let Checkpoint {
            writes, whole, path: _, parent: _, base: _, run: _, step: _, source: _, created_ms: _, schema: _,
            snapshot: _, next: _, ran: _, metadata: _, version: _, fields: _,
        } = checkpoint;
        (
            writes
                .iter()
                .map(|batch| {
                    batch
                        .iter()
                        .map(|StoredWrite { update, node: _ }| update)
                        .collect()
                })
                .collect(),
            whole,
        )
    }

    #[test]
    fn it_reads_what_was_written() {
        let mut read = Checkpoint::default();
        for size in [0, 300, 1, 70_000, 15, 16, 40] {
            let write = |len| StoredWrite {
                node: "n".repeat(len).into(),
                update: Blob(vec![len as u8; len]),
            };
            let written = Checkpoint {
                parent: (size as u64) << 20,
                run: u64::MAX,
                step: size as i64 - 1,
                writes: vec![vec![write(size)], vec![write(1); size]],
                whole: (size % 2 == 1).then(|| Blob(vec![9; size])),
                ..Checkpoint::default()
            };
            let record = Record::new(1, written.encode().unwrap());
            let Some(Skimmed::Step(step)) = skim(&record) else {
                panic!("{size} is no step")
            };
            step.read_writes(&mut read).unwrap();
            assert_eq!(
                (step.parent, replayed(&read)),
                (written.parent, replayed(&written))
            );
        }
    }

    #[test]
    fn it_leaves_the_rest_to_the_full_decoder() {
        let inner = Checkpoint {
            path: vec![PathSegment {
                task: 0,
                visit: String::new(),
            }],
            ..Checkpoint::default()
        };
        for bytes in [
            inner.encode(),
            Note {
                path: Vec::new(),
                fact: Fact::Refused,
            }
            .encode(),
        ] {
            assert!(matches!(
                skim(&Record::new(1, bytes.unwrap())),
                Some(Skimmed::Other)
            ));
        }
        let snapshot = Some(StoredSnapshot {
            fields: Vec::new(),
            values: Blob::default(),
        });
        let mut record = Record::new(
            1,
            Checkpoint {
                snapshot,
                ..Checkpoint::default()
            }
            .encode()
            .unwrap(),
        );
        let Some(Skimmed::Step(step)) = skim(&record) else {
            panic!("it is no step")
        };
        assert!(step.read_writes(&mut Checkpoint::default()).is_none());
        record.bytes[8] ^= 1;
        assert!(skim(&record).is_none());
    }
}
