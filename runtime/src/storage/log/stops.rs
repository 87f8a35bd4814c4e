//! Reads why threads stopped, without loading them.

use super::pages::ListedThread;
use crate::{
    error::{Error, ErrorKind},
    storage::{
        checkpoint::{Checkpointer, Head, Read, Status, ThreadId},
        record::{
            DecodedRecord,
            mark::{Mark, StopMark, StopReason},
        },
    },
    util::join::try_join_in_groups,
};

/// Why the thread stopped, from its last record. A record that cannot be decoded, as without its
/// key, leaves what the status says.
pub(crate) async fn read_stop(
    checkpointer: &dyn Checkpointer,
    thread: &ThreadId,
    head: Head,
) -> Result<StopMark, Error> {
    if matches!(head.status, Status::Done | Status::Running) {
        return Ok(StopMark::default());
    }
    let read = Read {
        thread: thread.clone(),
        incarnation: head.version.incarnation,
        sequences: head.version.sequence..=head.version.sequence,
    };
    let records = match checkpointer.read(&read).await {
        Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
        records => records.unwrap_or_default(),
    };
    let mut last = None;
    if let Some(Ok(DecodedRecord::Note(note))) = records.first().map(DecodedRecord::decode)
        && let Some(Mark::Stopped(stop)) = Mark::of(&note.fact)
    {
        last = Some(stop);
    }
    Ok(StopMark::shown(last.as_ref(), head.status))
}

/// The reason of each of the `threads`, in their order. One whose head is damaged has none.
pub(crate) async fn read_reasons(
    checkpointer: &dyn Checkpointer,
    threads: &[ListedThread],
) -> Result<Vec<Option<StopReason>>, Error> {
    let reads = threads.iter().map(|(thread, head)| async move {
        match head {
            Ok(head) => Ok(read_stop(checkpointer, thread, *head).await?.reason),
            Err(_) => Ok(None),
        }
    });
    try_join_in_groups(reads.collect()).await
}
