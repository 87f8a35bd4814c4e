//! Every backend passes the public suites, and the checkpointers' suite catches what databases get
//! wrong.

mod faulty;
mod faulty_rows;

use stategraph::{
    ErrorKind, Memory,
    checkpoint::{Checkpointer, List, StoredHead},
    conformance::{
        check_checkpointer, check_checkpointer_reopened, check_store, check_store_reopened,
    },
};

use self::{
    faulty::{Fault, Faulty},
    faulty_rows::RowFault,
};
use crate::{
    rig::{Backend, on_backends},
    runs::shop::{Place, fails, log, order},
};

on_backends!(all, pgbouncer => the_checkpointer_conforms, the_store_conforms);
on_backends!(durable => it_conforms_when_reopened);

async fn the_checkpointer_conforms(backend: Backend) {
    let site = backend.site();
    let database = site.open().await;
    check_checkpointer(database.clone()).await.unwrap();
    assert_eq!(database.list(&List::default()).await.unwrap(), []);
}

async fn the_store_conforms(backend: Backend) {
    let site = backend.site();
    check_store(site.open().await).await.unwrap();
}

async fn it_conforms_when_reopened(backend: Backend) {
    let site = backend.site();
    let open = async || site.options().open(&site.url).await;
    check_checkpointer_reopened(&open).await.unwrap();
    check_store_reopened(&open).await.unwrap();
    assert_eq!(site.open().await.list(&List::default()).await.unwrap(), []);
}

#[tokio::test]
async fn a_backend_that_forgets_fails_when_reopened() {
    let open = async || Ok(Memory::new());
    let threads = check_checkpointer_reopened(&open)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        threads.contains("- threads_outlast_a_reopening: there is no head, after reopening"),
        "{threads}"
    );
    assert!(
        check_store_reopened(&open)
            .await
            .unwrap_err()
            .cases()
            .eq(["items_outlast_a_reopening"])
    );
}

/// Users' backends store this form.
#[test]
fn a_stored_head_keeps_its_form_in_serde() {
    let json = concat!(
        r#"{"version":{"incarnation":9223372036854775807,"epoch":2,"sequence":5},"first":3,"base":4,"status":"running","#,
        r#""updated_at":{"secs_since_epoch":6,"nanos_since_epoch":7},"#,
        r#""lease_ends_at":{"secs_since_epoch":8,"nanos_since_epoch":9}}"#
    );
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<StoredHead>(json).unwrap()).unwrap(),
        json
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn two_suites_share_a_database() {
    let memory = Memory::new();
    let (one, other) = tokio::join!(
        check_checkpointer(memory.clone()),
        check_checkpointer(memory)
    );
    one.and(other).unwrap();
}

#[tokio::test]
async fn a_checkpointer_written_outside_the_crate_conforms() {
    check_checkpointer(Box::new(Faulty::new(None)) as Box<dyn Checkpointer>)
        .await
        .unwrap();
}

/// On one thread, where a fault's pause always lets the other tasks in.
#[tokio::test]
async fn the_suite_catches_each_fault() {
    for (fault, case) in [
        (Fault::FoldsCase, "look_alike_ids_stay_apart"),
        (Fault::IgnoresTrailingSpace, "look_alike_ids_stay_apart"),
        (Fault::CutsIds, "the_longest_ids_fit"),
        (Fault::CutsRecords, "a_large_record_fits"),
        (Fault::SkipsEmptyRecords, "bytes_come_back_exactly"),
        (Fault::SortsNumbersAsText, "a_read_gives_its_range_in_order"),
        (
            Fault::ReadsAnyIncarnation,
            "a_replace_swaps_the_log_and_the_head",
        ),
        (
            Fault::IgnoresTheEpoch,
            "a_runner_that_was_taken_over_writes_nothing",
        ),
        (
            Fault::ComparesAsDoubles,
            "each_part_of_the_version_is_compared_exactly",
        ),
        (
            Fault::RefusesRepeats,
            "a_repeated_commit_succeeds_and_writes_nothing",
        ),
        (
            Fault::TakesAReleaseForARepeat,
            "a_commit_may_have_no_records",
        ),
        (Fault::ComparesThenWrites, "one_of_racing_commits_wins"),
        (
            Fault::WritesRecordsFirst,
            "a_dropped_write_is_whole_or_absent",
        ),
        (Fault::WritesTheHeadFirst, "a_reader_sees_whole_writes"),
        (Fault::ResetsFirst, "random_calls_agree_with_a_model"),
        (Fault::NeverLapses, "a_lease_lapses_unless_it_is_renewed"),
        (Fault::RenewsForAnyone, "only_the_runner_renews"),
        (
            Fault::LimitsBeforeFiltering,
            "a_status_is_chosen_before_the_limit",
        ),
        (Fault::ListsFromAfter, "pages_cover_each_thread_once"),
        (
            Fault::DeletesAnyVersion,
            "one_of_racing_commits_replaces_and_deletes_wins",
        ),
        (
            Fault::DeletesOnlyTheHead,
            "a_delete_leaves_nothing_for_the_next_incarnation",
        ),
    ] {
        let failures = check_checkpointer(Faulty::new(Some(fault)))
            .await
            .expect_err(case);
        assert!(
            failures.cases().any(|failed| failed == case),
            "{fault:?}: {failures}"
        );
        assert!(
            fault != Fault::ResetsFirst
                || failures
                    .to_string()
                    .contains(": the head's `first` is 1 and should be")
        );
    }
}

#[tokio::test]
async fn a_checkpointer_without_rows_does_all_that_it_did_and_refuses_the_rest() {
    let app = Place::new(Backend::Memory).await.app_on(Faulty::new(None));
    let thread = app.thread("t");
    thread
        .invoke(order("a", ""))
        .recursion_limit(9)
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(app.threads().newest_first().await.unwrap().len(), 1);
    assert_eq!(app.prune(1).await.unwrap().changed(), 1);
    assert!(thread.copy("copy").await.unwrap().delete().await.unwrap());

    for refused in [
        thread.invoke(order("b", "")).enqueue().await.map(drop),
        thread.invoke(order("b", "")).call_id("one").await.map(drop),
        thread.set_metadata([("user", "ada")]).await.map(drop),
        app.clone()
            .with_name("shop")
            .thread("t")
            .invoke(order("b", ""))
            .await
            .map(drop),
        app.worker().run_until(std::future::pending::<()>()).await,
        app.thread("sleeper")
            .invoke(order("b", "sleep"))
            .await
            .map(drop),
    ] {
        fails(
            refused,
            ErrorKind::Unsupported,
            "implement `write_row` and `find_rows`",
        );
    }
    assert_eq!(log(&thread).await, "a shipped");
    assert_eq!(
        app.threads()
            .expire(Default::default())
            .await
            .unwrap()
            .changed(),
        2
    );
}

#[tokio::test]
async fn the_suite_catches_each_fault_in_rows() {
    for (fault, case) in [
        (
            RowFault::IgnoresTheRevision,
            "one_of_racing_row_writes_wins",
        ),
        (
            RowFault::KeepsOldTags,
            "random_row_calls_agree_with_a_model",
        ),
        (
            RowFault::FoldsCase,
            "look_alike_rows_stay_apart_and_sort_by_bytes",
        ),
        (RowFault::CutsBytes, "the_largest_row_fits"),
        (
            RowFault::RemovesTagsFirst,
            "a_reader_never_misses_a_tag_that_stays",
        ),
    ] {
        let faulty = Faulty::new(None).with_rows(Some(fault));
        let failures = check_checkpointer(faulty).await.expect_err(case);
        assert!(
            failures.cases().any(|failed| failed == case),
            "{fault:?}: {failures}"
        );
    }
    check_checkpointer(Faulty::new(None).with_rows(None))
        .await
        .unwrap();
}
