//! The suite for a [`Store`]. Each case is given the store, and a namespace `here` that it must
//! keep to.

mod expiry;
mod helpers;
mod items;
mod model;
mod names;
mod reopening;
mod search;
mod swaps;

use self::helpers::{keys, under, with_embeddings};
pub use self::reopening::check_store_reopened;
use super::{
    Failures,
    common::{CaseResult, HOUR, LOOK_ALIKES, MOMENT, random_label, time_between, together},
    rng::SeededRng,
};
use crate::storage::store::{Namespace, Store, StoreHandle};

/// Runs every case against `backend`, which takes a few seconds.
///
/// The cases cover look-alike names, NUL, the limits, swaps, expiry, paging, ranking, and 1,600
/// seeded random calls against a model.
///
/// The database need not be empty. Each case keeps to a namespace of its own with a random name,
/// and deletes it afterwards. Unless the backend is [`Memory`](crate::Memory), tokio's clock must
/// not be paused.
///
/// # Errors
/// The cases that failed.
pub async fn check_store(backend: impl Store) -> Result<(), Failures> {
    let store = StoreHandle::new(backend);
    let mut failures = Failures::new();
    macro_rules! run {
        ($($module:ident: [$($case:ident),* $(,)?]),* $(,)?) => {$($(
            let here = Namespace::root().child(random_label());
            let case = {
                let store = store.clone();
                let here = here.clone();
                async move { $module::$case(&store, &here).await }
            };
            failures.run(stringify!($case), case).await;
            let cleaner = store.clone();
            let clean_up = async move { cleaner.delete_all(here).await };
            failures.run(concat!(stringify!($case), " (cleaning up)"), clean_up).await;
        )*)*};
    }
    run! {
        items: [
            an_item_is_put_replaced_and_deleted,
            values_come_back_exactly,
            the_largest_value_fits,
            replacing_keeps_the_time_of_creation,
            concurrent_puts_leave_one_whole_item,
        ],
        swaps: [
            a_swap_replaces_only_the_bytes_that_it_expects,
            a_swap_takes_an_expired_entry_for_none,
            one_of_racing_swaps_wins,
            the_largest_value_is_swapped,
        ],
        names: [
            look_alike_names_stay_apart,
            a_prefix_is_whole_labels,
            labels_and_keys_cannot_pass_for_each_other,
            the_longest_names_fit,
        ],
        expiry: [
            an_expired_item_is_absent_for_every_call,
            an_item_expires_when_its_time_comes,
            expiry_is_changed_by_set_ttl_and_by_put,
            a_sweep_spares_live_items,
        ],
        search: [
            pages_cover_each_item_once,
            namespaces_are_listed_past_large_ones,
            a_query_ranks_by_cosine,
            a_vector_goes_with_its_value,
            a_filter_applies_before_the_limit,
            the_longest_vector_fits,
            vectors_of_another_model_are_reported,
        ],
        model: [random_calls_agree_with_a_model],
    }
    failures.into_result()
}
