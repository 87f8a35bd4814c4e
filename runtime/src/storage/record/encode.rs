//! Turns checkpoints and notes into the bytes of records.

use serde::Serialize;

use super::{
    Checkpoint, Fact, Note, START_NAME,
    frame::{self, Kind},
};
use crate::{
    error::{Error, ErrorKind},
    limits::MAX_RECORD_BYTES,
    util::codec::{KEEP_OUTSIDE, SHRINK_BY_UPDATE},
};

/// Enough room for most records, beside their updates and metadata.
const USUAL_BYTES: usize = 122;

impl Checkpoint {
    pub(crate) fn encode(&self) -> Result<Vec<u8>, Error> {
        self.encode_within(MAX_RECORD_BYTES)
    }

    fn encode_within(&self, limit: usize) -> Result<Vec<u8>, Error> {
        let writes = self.writes.iter().flatten();
        let update_bytes: usize = writes.map(|write| write.update.0.len()).sum();
        let metadata_bytes = self.metadata.as_ref().map_or(0, String::len);
        let capacity = update_bytes + metadata_bytes + USUAL_BYTES;
        let mut bytes = serialize(Kind::Checkpoint, capacity, self)?;
        if bytes.len() > limit && self.snapshot.is_some() {
            bytes = serialize(Kind::Checkpoint, USUAL_BYTES, &self.without_writes())?;
        }
        let advice = match self.snapshot {
            Some(_) => SHRINK_BY_UPDATE,
            None => KEEP_OUTSIDE,
        };
        finish(bytes, limit, advice)
    }

    /// A snapshot has its step's writes in it, so a state that fits a record is not refused for
    /// their size. Only input stays, because a replay reads it.
    #[cold]
    fn without_writes(&self) -> Self {
        let batches = self.writes.iter();
        let inputs = batches.filter(|batch| batch.iter().any(|write| write.node == START_NAME));
        Self {
            writes: inputs.cloned().collect(),
            snapshot: self.snapshot.clone(),
            ..self.header()
        }
    }
}

impl Note {
    pub(crate) fn encode(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = serialize(Kind::Note, USUAL_BYTES, self)?;
        if self.needs_format_2() {
            frame::raise_to_format_2(&mut bytes);
        }
        finish(bytes, MAX_RECORD_BYTES, KEEP_OUTSIDE)
    }

    /// The first release would list a sleep as a question, so that takes the later format too.
    fn needs_format_2(&self) -> bool {
        match &self.fact {
            Fact::Timer { .. } | Fact::Fired { .. } => true,
            Fact::Asked { question, .. } => question.is_sleep(),
            _ => false,
        }
    }
}

fn serialize(kind: Kind, capacity: usize, body: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = frame::begin(kind, capacity);
    match rmp_serde::encode::write(&mut bytes, body) {
        Ok(()) => Ok(bytes),
        Err(cause) => Err(Error::new(ErrorKind::Encode, "cannot encode a record").caused_by(cause)),
    }
}

fn finish(bytes: Vec<u8>, limit: usize, advice: &str) -> Result<Vec<u8>, Error> {
    if bytes.len() > limit {
        let message = format!(
            "the record has {} bytes and the limit is {limit}; {advice}",
            bytes.len()
        );
        return Err(Error::new(ErrorKind::Encode, message));
    }
    Ok(frame::finish(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        storage::{
            checkpoint::Record,
            record::{DecodedRecord, StoredSnapshot, StoredWrite},
        },
        util::codec::Blob,
    };

    #[test]
    fn a_snapshot_that_fits_alone_leaves_out_all_writes_but_input() {
        let batch = |node: &'static str, len| {
            vec![StoredWrite {
                node: node.into(),
                update: Blob(vec![7; len]),
            }]
        };
        let snapshot = Some(StoredSnapshot {
            fields: Vec::new(),
            values: Blob(vec![9; 400]),
        });
        let writes = vec![batch("START", 100), batch("writer", 400)];
        let checkpoint = Checkpoint {
            writes,
            snapshot,
            step: 3,
            ..Checkpoint::default()
        };
        let kept = |limit| {
            let record = Record::new(
                1,
                checkpoint
                    .encode_within(limit)
                    .map_err(|error| error.kind())?,
            );
            let Ok(DecodedRecord::Checkpoint(read)) = DecodedRecord::decode(&record) else {
                panic!("it is no checkpoint")
            };
            assert_eq!((read.step, read.snapshot.unwrap().values.0.len()), (3, 400));
            Ok(read
                .writes
                .iter()
                .flatten()
                .map(|write| write.node.to_string())
                .collect::<Vec<_>>()
                .join(" "))
        };
        assert_eq!(
            [1000, 600, 500].map(kept),
            [
                Ok("START writer".into()),
                Ok("START".into()),
                Err(ErrorKind::Encode)
            ]
        );
        let refusal = checkpoint.encode_within(500).unwrap_err();
        assert!(refusal.to_string().contains("`Thread::update`"));
        assert!(
            Checkpoint {
                snapshot: None,
                ..checkpoint
            }
            .encode_within(300)
            .is_err()
        );
    }

    #[test]
    fn a_step_that_could_not_be_counted_on_from_is_damage() {
        let read_back = |step| {
            let bytes = Checkpoint {
                step,
                ..Checkpoint::default()
            }
            .encode()
            .unwrap();
            DecodedRecord::decode(&Record::new(1, bytes))
                .map(drop)
                .map_err(|error| error.kind())
        };
        assert_eq!(
            [-1, i64::MAX, i64::MIN].map(read_back),
            [Ok(()), Err(ErrorKind::Decode), Err(ErrorKind::Decode)]
        );
    }
}
