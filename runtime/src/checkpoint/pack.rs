//! Writes a checkpoint as its `Serialize` would, several times faster. Every stored step pays for this.

use rmp::encode::{self as msgpack, ByteBuf};
use rmp_serde::encode::Error;
use serde::Serialize;

use super::record::{Checkpoint, Next, StoredTask, Write};
use crate::codec::Blob;

/// Appends `checkpoint` to `bytes`.
pub(super) fn pack(bytes: Vec<u8>, checkpoint: &Checkpoint) -> Result<Vec<u8>, Error> {
    let Checkpoint {
        path,
        parent,
        base,
        run,
        step,
        source,
        created_ms,
        schema,
        writes,
        whole,
        snapshot,
        next: Next { input, tasks, joins, waiting, exit },
        ran,
        metadata,
        version,
        fields,
    } = checkpoint;
    let mut out = Packer(ByteBuf::from_vec(bytes));
    out.array(16).rare_list(path)?.number(*parent).number(*base).number(*run);
    _ = msgpack::write_sint(&mut out.0, *step);
    out.any(source)?.number(*created_ms).number(*schema).array(writes.len());
    for batch in writes {
        out.array(batch.len());
        for Write { node, update } in batch {
            out.array(2).text(Some(node)).blob(Some(update));
        }
    }
    out.blob(whole.as_ref()).any(snapshot)?.array(5).any(input)?.array(tasks.len());
    for StoredTask { node, payload, version } in tasks {
        out.array(3).text(Some(node)).blob(payload.as_ref()).number(*version);
    }
    out.rare_list(joins)?.rare_list(waiting)?.blob(exit.as_ref());
    out.text(ran.as_deref()).text(metadata.as_deref()).number(*version).rare_list(fields)?;
    Ok(out.0.into_vec())
}

/// Writing to memory cannot fail. A length past 32 bits is cut, but its record is then refused for its size.
struct Packer(ByteBuf);

impl Packer {
    #[inline]
    fn array(&mut self, len: usize) -> &mut Self {
        _ = msgpack::write_array_len(&mut self.0, len as u32);
        self
    }

    #[inline]
    fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        _ = msgpack::write_uint(&mut self.0, number.into());
        self
    }

    #[inline]
    fn text(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => _ = msgpack::write_str(&mut self.0, text),
            None => _ = msgpack::write_nil(&mut self.0),
        }
        self
    }

    #[inline]
    fn blob(&mut self, blob: Option<&Blob>) -> &mut Self {
        match blob {
            Some(blob) => _ = msgpack::write_bin(&mut self.0, &blob.0),
            None => _ = msgpack::write_nil(&mut self.0),
        }
        self
    }

    #[inline]
    fn rare_list(&mut self, items: &[impl Serialize]) -> Result<&mut Self, Error> {
        if items.is_empty() { Ok(self.array(0)) } else { self.any(&items) }
    }

    #[inline]
    fn any(&mut self, value: &impl Serialize) -> Result<&mut Self, Error> {
        rmp_serde::encode::write(self.0.as_mut_vec(), value).map(|()| self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::record::{Hop, Snapshot, Source, StoredField, StoredJoin};

    #[test]
    fn it_writes_what_serde_writes() {
        let blob = |len| Blob(vec![7; len]);
        let write = |len| Write { node: "writer".into(), update: blob(len) };
        let fields = vec![StoredField { name: "field".into(), reducer: "add".into(), replayed: true }];
        let full = Checkpoint {
            path: vec![Hop { task: 300, visit: "visit".into() }],
            parent: 200,
            base: 70_000,
            run: u64::MAX,
            step: -40,
            source: Source::Fork,
            created_ms: 1 << 40,
            schema: u32::MAX,
            writes: vec![vec![write(0), write(300)], vec![write(70_000); 20], Vec::new()],
            whole: Some(blob(1)),
            snapshot: Some(Snapshot { fields: fields.clone(), values: blob(2) }),
            next: Next {
                input: true,
                tasks: vec![StoredTask { node: "worker".into(), payload: Some(blob(3)), version: 4 }; 17],
                joins: vec![StoredJoin { target: "c".into(), arrived: vec!["a".into()], missing: vec!["b".into()] }],
                waiting: vec!["deferred".into()],
                exit: Some(blob(5)),
            },
            ran: Some("ran".into()),
            metadata: Some("m".repeat(40)),
            version: 6,
            fields,
        };
        for checkpoint in [Checkpoint::default(), full] {
            assert_eq!(pack(Vec::new(), &checkpoint).unwrap(), rmp_serde::to_vec(&checkpoint).unwrap());
        }
    }
}
