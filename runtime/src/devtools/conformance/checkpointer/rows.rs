//! Rows: their revisions, their tags and the order in which they are found.

use std::{collections::BTreeMap, sync::Arc};

use super::{CaseResult, LOOK_ALIKES, Sandbox, SeededRng, together};
use crate::{
    error::{Error, ErrorKind},
    storage::checkpoint::{
        Checkpointer, Committed,
        rows::{FindRows, FoundRow, MAX_KEY_BYTES, MAX_ROW_BYTES, WriteRow},
    },
    util::id::random_63_bits,
};

/// A backend need not keep rows, but one that finds them must pass all the cases here.
pub(super) async fn are_kept(backend: &Arc<dyn Checkpointer>) -> bool {
    let probe = Sandbox::new(backend.clone()).find("", "~", 1).await;
    !probe.is_err_and(|error| error.kind() == ErrorKind::Unsupported)
}

impl Sandbox {
    /// A write with a new revision. Its key and tags get the sandbox's label in front.
    pub(super) fn row(&self, key: &str, expected: Option<u64>, tags: &[&str]) -> WriteRow {
        let revision = random_63_bits();
        WriteRow {
            key: format!("{}{key}", self.label),
            expected,
            revision: Some(revision),
            bytes: revision.to_le_bytes().into(),
            tags: tags
                .iter()
                .map(|tag| format!("{}{tag}", self.label))
                .collect(),
        }
    }

    pub(super) async fn store_row(&self, row: &WriteRow) -> CaseResult {
        assert_eq!(self.backend.write_row(row).await?, Committed::Stored);
        Ok(())
    }

    pub(super) async fn find(
        &self,
        start: &str,
        end: &str,
        limit: usize,
    ) -> Result<Vec<FoundRow>, Error> {
        let find = FindRows {
            tags: format!("{}{start}", self.label)..format!("{}{end}", self.label),
            limit,
            wants_bytes: true,
        };
        self.backend.find_rows(&find).await
    }

    /// Each row that a case makes has one tag that starts with `a`.
    pub(super) async fn delete_rows(self) -> CaseResult {
        for row in self.find("a", "b", 1_024).await? {
            self.store_row(&WriteRow::deletion(row.key, row.revision))
                .await?;
        }
        Ok(())
    }
}

#[track_caller]
pub(super) fn assert_found(found: &[FoundRow], expected: &[(&String, &WriteRow)]) {
    let names: Vec<_> = found
        .iter()
        .map(|row| (&row.tag, &row.key, Some(row.revision)))
        .collect();
    let wanted: Vec<_> = expected
        .iter()
        .map(|(tag, row)| (*tag, &row.key, row.revision))
        .collect();
    assert_eq!(
        names, wanted,
        "the tags, keys and revisions that were found"
    );
    for (found, (_, row)) in found.iter().zip(expected) {
        assert!(
            found.bytes == row.bytes,
            "the row {:?} has other bytes",
            row.key
        );
    }
}

pub(super) async fn look_alike_rows_stay_apart_and_sort_by_bytes(sandbox: Sandbox) -> CaseResult {
    let mut rows = Vec::new();
    for name in LOOK_ALIKES {
        let row = sandbox.row(name, None, &[&format!("a{name}")]);
        sandbox.store_row(&row).await?;
        rows.push(row);
    }
    let mut expected: Vec<_> = rows.iter().map(|row| (&row.tags[0], row)).collect();
    expected.sort_by_key(|(tag, _)| *tag);
    assert_found(&sandbox.find("a", "b", 1_024).await?, &expected);

    // A tag with a NUL after it is the least one beyond that tag.
    for (place, (tag, _)) in expected.iter().enumerate() {
        let next = sandbox
            .find(&format!("{}\0", &tag[sandbox.label.len()..]), "b", 1)
            .await?;
        assert_found(&next, &expected[place + 1..(place + 2).min(expected.len())]);
    }
    Ok(())
}

pub(super) async fn the_largest_row_fits(sandbox: Sandbox) -> CaseResult {
    let longest = "a".repeat(MAX_KEY_BYTES - sandbox.label.len());
    let more_tags: Vec<_> = (0..100).map(|number| format!("c{number}")).collect();
    let mut tags = vec![longest.as_str()];
    tags.extend(more_tags.iter().map(String::as_str));
    let mut large = sandbox.row(&longest, None, &tags);
    large.bytes = (0..=250).cycle().take(MAX_ROW_BYTES).collect();
    sandbox.store_row(&large).await?;
    assert_eq!(
        sandbox.find("c99", "d", 1).await?.len(),
        1,
        "rows found by the last tag"
    );
    let after = sandbox.row("after", None, &["ab"]);
    sandbox.store_row(&after).await?;

    let expected = [(&large.tags[0], &large), (&after.tags[0], &after)];
    assert_found(&sandbox.find("a", "b", 2).await?, &expected);
    Ok(())
}

pub(super) async fn one_of_racing_row_writes_wins(sandbox: Sandbox) -> CaseResult {
    let mut expected = None;
    for _ in 0..10 {
        let racer = |number| sandbox.row("row", expected, &[&format!("a{number}")]);
        let racers: Vec<_> = (0..8).map(racer).collect();
        let writes = racers.iter().cloned().map(|row| {
            let backend = sandbox.backend.clone();
            async move { Ok((backend.write_row(&row).await?, row)) }
        });
        let mut winners = together(writes).await?;
        winners.retain(|(outcome, _)| *outcome == Committed::Stored);
        let [(_, winner)] = &winners[..] else {
            panic!("{} of the racing writes were stored", winners.len());
        };
        assert_found(
            &sandbox.find("a", "b", 8).await?,
            &[(&winner.tags[0], winner)],
        );
        expected = winner.revision;
    }
    Ok(())
}

pub(super) async fn a_reader_never_misses_a_tag_that_stays(sandbox: Sandbox) -> CaseResult {
    let mut row = sandbox.row("row", None, &["a"]);
    sandbox.store_row(&row).await?;
    let write = async {
        for number in 0..50 {
            // This keeps the writes from falling into step with the reads.
            if number % 3 == 0 {
                tokio::task::yield_now().await;
            }
            row = sandbox.row("row", row.revision, &["a", &format!("c{number}")]);
            sandbox.store_row(&row).await?;
        }
        Ok(())
    };
    let read = async {
        for _ in 0..100 {
            let found = sandbox.find("a", "b", 2).await?;
            assert_eq!(found.len(), 1, "rows found while one was rewritten");
            assert_eq!(found[0].bytes, found[0].revision.to_le_bytes());
        }
        Ok(())
    };
    tokio::try_join!(write, read).map(drop)
}

/// Covers creating, replacing, deleting, repeats, stale revisions, ranges and limits.
pub(super) async fn random_row_calls_agree_with_a_model(sandbox: Sandbox) -> CaseResult {
    let mut rng = SeededRng::new(17);
    let mut model = BTreeMap::<String, WriteRow>::new();
    let mut sent = Vec::<WriteRow>::new();
    for _ in 0..300 {
        let key = rng.pick(&["p", "q", "r", "s", "t"]);
        let tags = ["a", "c"].map(|list| format!("{list}{}{key}", rng.below(4)));
        let tags: Vec<_> = tags
            .iter()
            .take(1 + rng.below(2))
            .map(String::as_str)
            .collect();
        let mut write = sandbox.row(key, None, &tags);
        let current = model.get(&write.key).and_then(WriteRow::revision);
        match (rng.below(6), current) {
            (0, Some(revision)) => write = WriteRow::deletion(write.key, revision),
            (1, _) if !sent.is_empty() => {
                write = sent[sent.len() - 1 - rng.below(sent.len().min(4))].clone()
            }
            (2, _) => {
                write.expected =
                    current.map_or(Some(7), |revision| rng.pick(&[None, Some(revision ^ 1)]))
            }
            _ => write.expected = current,
        }

        let current = model.get(&write.key).and_then(WriteRow::revision);
        let refusal = write.outcome_without_writing(current);
        let outcome = sandbox.backend.write_row(&write).await?;
        assert_eq!(
            outcome,
            refusal.unwrap_or(Committed::Stored),
            "{write:?} at {current:?}"
        );
        match (refusal, write.revision) {
            (Some(_), _) => {}
            (None, Some(_)) => _ = model.insert(write.key.clone(), write.clone()),
            (None, None) => _ = model.remove(&write.key),
        }
        sent.push(write);

        let list = rng.pick(&["a", "c"]);
        let first = rng.below(3);
        let start = format!("{list}{first}");
        let end = format!("{list}{}", first + 1 + rng.below(4));
        let limit = 1 + rng.below(5);
        let tagged = model
            .values()
            .flat_map(|row| row.tags.iter().map(move |tag| (tag, row)));
        let mut expected: Vec<_> = tagged.collect();
        expected.retain(|(tag, _)| {
            (start.as_str()..end.as_str()).contains(&&tag[sandbox.label.len()..])
        });
        expected.sort_by_key(|(tag, _)| *tag);
        expected.truncate(limit);
        assert_found(&sandbox.find(&start, &end, limit).await?, &expected);
    }
    Ok(())
}
