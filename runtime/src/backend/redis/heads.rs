//! Reads heads: those of some threads, or of a page that is merged from the indexes of all groups.

use tokio::task::JoinSet;

use super::{
    RedisBackend, fault,
    keys::Group,
    script::{Request, THREADS},
};
use crate::{
    backend::convert::time_at,
    error::Error,
    storage::{
        checkpoint::{Head, List, Status, StoredHead, ThreadId, Version},
        log::pages::ListedThread,
    },
};

/// The most ids to take from one index at once.
const MAX_BATCH: usize = 256;

/// A version as the scripts store and compare it. No version is the empty text.
pub(super) fn version_text(version: Option<Version>) -> String {
    version.map_or_else(String::new, |it| {
        format!("{}:{}:{}", it.incarnation, it.epoch, it.sequence)
    })
}

pub(super) fn parse_version(text: &str) -> Option<Version> {
    let mut numbers = text.splitn(3, ':').map(|number| number.parse().ok());
    Some(Version {
        incarnation: numbers.next()??,
        epoch: numbers.next()??,
        sequence: numbers.next()??,
    })
}

fn parse_head(fields: &[Option<String>], now: i64) -> Option<Head> {
    let [
        Some(version),
        Some(first),
        Some(base),
        Some(status),
        Some(lease),
        Some(updated),
    ] = fields
    else {
        return None;
    };
    let head = StoredHead {
        version: parse_version(version)?,
        first: first.parse().ok()?,
        base: base.parse().ok()?,
        status: Status::from_name(status)?,
        updated_at: time_at(updated.parse().ok()?),
        lease_ends_at: time_at(lease.parse().ok()?),
    };
    Some(head.as_of(time_at(now)))
}

impl RedisBackend {
    /// The heads of those of the threads that exist. All the threads must be in `group`.
    pub(super) async fn heads(
        &self,
        group: Group,
        threads: Vec<ThreadId>,
    ) -> Result<Vec<ListedThread>, Error> {
        let label = &self.router.label;
        let mut keys = vec![self.keys.index(group)];
        keys.extend(threads.iter().map(|id| self.keys.thread(id)));
        let mut request = THREADS.call(group, &keys, "heads");
        for thread in &threads {
            request = request.arg(thread.as_str());
        }
        let (now, heads): (i64, Vec<Option<Vec<Option<String>>>>) =
            self.router.query(request).await?;
        let mut listed = Vec::with_capacity(threads.len());
        for (thread, fields) in threads.into_iter().zip(heads) {
            let Some(fields) = fields else { continue };
            let head = parse_head(&fields, now).ok_or_else(|| {
                let error = match fields[..] {
                    // The index lists the thread, but its key is gone.
                    [] => fault::lost(label, "the thread", "delete the thread"),
                    _ => fault::damaged(label),
                };
                error.on_thread(thread.as_str())
            });
            listed.push((thread, head));
        }
        Ok(listed)
    }

    pub(super) async fn list_all_groups(
        &self,
        list: &List,
    ) -> Result<Vec<(ThreadId, Head)>, Error> {
        let limit = list.limit().unwrap_or(usize::MAX);
        let mut listed = Vec::new();
        let mut after = list.after().cloned();
        // Ids spread evenly, so this nearly always fills the page in one round.
        let mut batch = limit / Group::OF_THREADS * 2 + 8;
        while listed.len() < limit {
            batch = batch.min(MAX_BATCH);
            let mut requests = JoinSet::new();
            for group in (0..Group::OF_THREADS).map(Group) {
                requests.spawn(self.clone().ids(group, list.status(), after.clone(), batch));
            }
            let ids = all(requests).await?;
            // Past the least last id of a full batch, some group's ids are not known yet.
            after = ids
                .iter()
                .filter_map(|(_, ids)| ids.get(batch - 1))
                .min()
                .cloned();
            let mut requests = JoinSet::new();
            for (group, mut ids) in ids {
                ids.retain(|id| after.as_ref().is_none_or(|last| id <= last));
                if !ids.is_empty() {
                    let redis = self.clone();
                    requests.spawn(async move { redis.heads(group, ids).await });
                }
            }
            for (id, head) in all(requests).await?.into_iter().flatten() {
                // A damaged head is kept, to fail the call only if it falls within the page.
                if head
                    .as_ref()
                    .ok()
                    .is_none_or(|head| list.includes(&id, *head))
                {
                    listed.push((id, head));
                }
            }
            if after.is_none() {
                break;
            }
            batch *= 2;
        }
        listed.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        listed
            .into_iter()
            .take(limit)
            .map(|(thread, head)| Ok((thread, head?)))
            .collect()
    }

    /// The first ids in a group's index that can have the status.
    async fn ids(
        self,
        group: Group,
        status: Option<Status>,
        after: Option<ThreadId>,
        limit: usize,
    ) -> Result<(Group, Vec<ThreadId>), Error> {
        // The index has `*:ID` and `STATUS:ID` for each thread, and `;` is the byte after `:`.
        let tag = match status {
            None => "*",
            Some(Status::Abandoned) => Status::Running.name(),
            Some(status) => status.name(),
        };
        let after = after.as_ref().map_or("", ThreadId::as_str);
        let request = Request::new(group, "ZRANGEBYLEX")
            .arg(self.keys.index(group))
            .arg(format!("({tag}:{after}"))
            .arg(format!("({tag};"))
            .arg(("LIMIT", 0, limit));
        let members: Vec<String> = self.router.query(request).await?;
        let id = |member: &String| ThreadId::new(member.split_once(':')?.1).ok();
        let ids = members
            .iter()
            .map(id)
            .collect::<Option<_>>()
            .ok_or_else(|| fault::damaged(&self.router.label))?;
        Ok((group, ids))
    }
}

/// Awaits requests that run at once, so that they take one round trip together. The answers are in
/// any order. An error or a dropped future aborts the remaining requests.
async fn all<T: 'static>(mut requests: JoinSet<Result<T, Error>>) -> Result<Vec<T>, Error> {
    let mut answers = Vec::new();
    while let Some(answer) = requests.join_next().await {
        let stopped = |cause| Error::storage("a request to Redis was stopped", cause);
        answers.push(answer.map_err(stopped)??);
    }
    Ok(answers)
}
