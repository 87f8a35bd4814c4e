//! The suite for a [`Checkpointer`].

mod commits;
mod dropped;
mod leases;
mod listing;
mod model;
mod names;
mod races;
mod records;
mod removal;
mod reopening;
mod rows;
mod sandbox;
mod test_thread;

use std::sync::Arc;

pub use self::reopening::check_checkpointer_reopened;
use self::{
    sandbox::{STORED_STATUSES, Sandbox, ids},
    test_thread::{TestThread, ThreadWrite, lapsed, version_of},
};
use super::{
    Failures,
    common::{CaseResult, HOUR, LOOK_ALIKES, MOMENT, time_between, together},
    rng::SeededRng,
};
use crate::storage::checkpoint::Checkpointer;

/// Runs every case against `backend`, which takes some seconds.
///
/// The cases cover the rules of [`Checkpointer`], repeated writes, races, a stalled call whose
/// thread was taken over, dropped futures, look-alike ids, a record of 40 MiB, a write of 22,000
/// records, and 600 seeded random calls against a model.
///
/// The database need not be empty. Each case keeps to threads of its own with random ids, and
/// deletes them afterwards. Use a runtime with several threads, so that the races are real. Unless
/// the backend is [`Memory`](crate::Memory), tokio's clock must not be paused. The cases for
/// [rows](crate::checkpoint::rows) are left out if the backend says that it keeps none.
///
/// # Errors
/// The cases that failed.
pub async fn check_checkpointer(backend: impl Checkpointer) -> Result<(), Failures> {
    run_cases(Arc::new(backend)).await
}

async fn run_cases(backend: Arc<dyn Checkpointer>) -> Result<(), Failures> {
    let mut failures = Failures::new();
    macro_rules! run {
        ($clean_up:ident; $($module:ident: [$($case:ident),* $(,)?]),* $(,)?) => {$($(
            let sandbox = Sandbox::new(backend.clone());
            failures.run(stringify!($case), $module::$case(sandbox.clone())).await;
            failures.run(concat!(stringify!($case), " (cleaning up)"), sandbox.$clean_up()).await;
        )*)*};
    }
    run! {
        clean_up;
        commits: [
            an_unknown_thread_has_nothing,
            commits_append_and_move_the_head,
            a_commit_may_have_no_records,
            a_repeated_commit_succeeds_and_writes_nothing,
            each_part_of_the_version_is_compared_exactly,
            a_runner_that_was_taken_over_writes_nothing,
            a_commit_sets_the_time,
        ],
        records: [
            a_read_gives_its_range_in_order,
            bytes_come_back_exactly,
            a_large_record_fits,
            many_records_fit_one_write,
        ],
        leases: [
            a_lease_lapses_unless_it_is_renewed,
            a_lapsed_lease_still_lets_its_runner_go_on,
            only_the_runner_renews,
        ],
        removal: [
            a_replace_swaps_the_log_and_the_head,
            a_replace_is_compared_and_repeated_like_a_commit,
            a_delete_leaves_nothing_for_the_next_incarnation,
        ],
        listing: [pages_cover_each_thread_once, a_status_is_chosen_before_the_limit],
        names: [look_alike_ids_stay_apart, the_longest_ids_fit],
        races: [
            one_of_racing_creations_wins,
            one_of_racing_commits_wins,
            racing_repeats_all_succeed,
            one_of_racing_commits_replaces_and_deletes_wins,
            one_of_racing_deletes_finds_the_thread,
            renewals_do_not_disturb_commits,
            separate_threads_never_conflict,
            a_reader_sees_whole_writes,
        ],
        dropped: [a_dropped_write_is_whole_or_absent, a_dropped_read_does_not_answer_the_next],
        model: [random_calls_agree_with_a_model],
    }
    if rows::are_kept(&backend).await {
        run! {
            delete_rows;
            rows: [
                look_alike_rows_stay_apart_and_sort_by_bytes,
                the_largest_row_fits,
                one_of_racing_row_writes_wins,
                a_reader_never_misses_a_tag_that_stays,
                random_row_calls_agree_with_a_model,
            ],
        }
    }
    failures.into_result()
}
