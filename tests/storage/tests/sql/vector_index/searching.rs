//! What a search finds through the index.

use stategraph::{
    ErrorKind,
    store::{Field, Search, StoreHandle},
};

use super::{DIMENSIONS, Seeded, await_row, fill, index_name, open_exact, open_indexed, options};
use crate::{
    rig::{Backend, Site, on_backends},
    sql::{admin::Admin, refusal},
};

on_backends!(postgres, pgbouncer =>
    the_index_finds_nearly_all_of_the_closest,
    a_search_through_the_index_lacks_no_items,
);
on_backends!(postgres =>
    only_large_searches_that_opted_in_use_the_index,
    the_index_takes_the_sizes_of_real_models,
    the_index_refuses_no_embedding,
);

async fn keys_and_scores(search: Search) -> Vec<(String, Option<f32>)> {
    let items = search.await.unwrap();
    items
        .iter()
        .map(|item| (item.key().to_owned(), item.score()))
        .collect()
}

/// The share of the exact search's results that the other finds too, with the same scores.
async fn recall(indexed: &StoreHandle, exact: &StoreHandle, prefix: &[&str]) -> f64 {
    let mut hits = 0;
    for query in 1_000_000..1_000_020 {
        let search = |store: &StoreHandle| store.search(prefix).query(query.to_string());
        let best = keys_and_scores(search(exact)).await;
        let found = keys_and_scores(search(indexed)).await;
        assert_eq!(found.len(), 10);
        hits += found.iter().filter(|item| best.contains(item)).count();
    }
    hits as f64 / 200.0
}

/// How often the index was scanned, once that is at least `least`. The server may publish the count
/// only when a connection ends, so drop the stores first.
async fn index_scans(site: &Site, dimensions: usize, least: u32) -> u32 {
    let mut admin = Admin::connect(&site.url).await;
    let name = index_name(site, dimensions);
    let scans = format!("SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = '{name}'");
    await_row(&mut admin, &format!("{scans} AND idx_scan >= {least}")).await;
    admin.run(scans).await[0].parse().unwrap()
}

async fn the_index_finds_nearly_all_of_the_closest(backend: Backend) {
    let site = backend.site();
    let exact = open_exact(&site, DIMENSIONS).await;
    fill(&exact, "ada", 0..2_000).await;
    let indexed = open_indexed(&site, DIMENSIONS).await;
    // These come after the build, from a worker that knows of no index.
    fill(&exact, "bo", 2_000..3_100).await;
    for prefix in [&["users"][..], &["users", "ada"], &["users", "bo"]] {
        let recall = recall(&indexed, &exact, prefix).await;
        assert!(recall >= 0.95, "the recall in {prefix:?} is {recall}");
    }

    // With nine in ten items expired, many searches must ask the index a second time.
    let table = format!("{}_items", site.prefix);
    let most = "encode(address, 'escape') NOT LIKE '%0'";
    let expire = format!("UPDATE {table} SET expires_ms = 1 WHERE {most}");
    Admin::connect(&site.url).await.run(expire).await;
    let recall = recall(&indexed, &exact, &["users"]).await;
    assert!(recall >= 0.95, "the recall among the rest is {recall}");
}

async fn only_large_searches_that_opted_in_use_the_index(backend: Backend) {
    let site = backend.site();
    let exact = open_exact(&site, DIMENSIONS).await;
    fill(&exact, "ada", 0..1_000).await;
    fill(&exact, "bo", 1_000..1_001).await;
    // One connection publishes all its counts at once.
    let one_connection = options(&site, DIMENSIONS).max_connections(1);
    let database = one_connection.open(&site.url).await.unwrap();
    let indexed = StoreHandle::new(database).with_embeddings(Seeded(DIMENSIONS));

    exact.search(["users"]).query("1").await.unwrap();
    drop(exact);
    indexed.search(["users", "ada"]).query("1").await.unwrap();
    for query in ["1", "2", "3"] {
        indexed.search(["users"]).query(query).await.unwrap();
    }
    drop(indexed);
    assert_eq!(index_scans(&site, DIMENSIONS, 3).await, 3);
}

async fn a_search_through_the_index_lacks_no_items(backend: Backend) {
    let site = backend.site();
    let exact = open_exact(&site, DIMENSIONS).await;
    fill(&exact, "ada", 0..1_200).await;
    fill(&exact, "bo", 1_200..2_400).await;
    fill(&exact, "cy", 2_400..2_407).await;
    let indexed = open_indexed(&site, DIMENSIONS).await;
    let assert_finds = async |count, user, refine: fn(Search) -> Search| {
        let search = |store: &StoreHandle| refine(store.search(["users", user]).query("9999"));
        let found = search(&indexed).await.unwrap();
        assert_eq!(found.len(), count);
        assert_eq!(search(&exact).await.unwrap().len(), count);
        let namespace = ["users", user].into();
        assert!(found.iter().all(|item| *item.namespace() == namespace));
        assert!(found.is_sorted_by(|a, b| a.score() >= b.score()));
    };
    assert_finds(7, "cy", |search| search).await;
    assert_finds(0, "nobody", |search| search).await;
    assert_finds(55, "ada", |search| search.limit(55)).await;
    assert_finds(500, "ada", |search| search.limit(500)).await;
    assert_finds(1_200, "ada", |search| search.limit(usize::MAX)).await;
    assert_finds(10, "ada", |search| search.offset(300)).await;
    assert_finds(5, "ada", |search| search.offset(1_195)).await;
    assert_finds(10, "ada", |search| search.filter(Field::whole().lt(300))).await;
    assert_finds(3, "ada", |search| search.filter(Field::whole().lt(3))).await;

    // All but four of Ada's items expire, and stay in the table and the index.
    let mut admin = Admin::connect(&site.url).await;
    let table = format!("{}_items", site.prefix);
    let hers = format!("SELECT address FROM {table} ORDER BY address LIMIT 1196");
    let expire = format!("UPDATE {table} SET expires_ms = 1 WHERE address IN ({hers})");
    admin.run(expire).await;
    assert_finds(4, "ada", |search| search).await;
    assert_finds(10, "bo", |search| search).await;

    let index = index_name(&site, DIMENSIONS);
    admin.run(format!("DROP INDEX {index}")).await;
    assert_finds(10, "bo", |search| search).await;
}

async fn the_index_takes_the_sizes_of_real_models(backend: Backend) {
    let site = backend.site();
    // Items without embeddings are a quick way to a namespace that is large enough for the index.
    fill(&StoreHandle::new(site.open().await), "bo", 0..1_000).await;
    for dimensions in [384, 1_536, 3_072] {
        let indexed = open_indexed(&site, dimensions).await;
        fill(&indexed, "ada", 0..40).await;
        let found = keys_and_scores(indexed.search(["users"]).query("7").limit(1)).await;
        assert_eq!(found, [("7".to_owned(), Some(1.0))]);
        drop(indexed);
        assert_eq!(index_scans(&site, dimensions, 1).await, 1);
    }
}

async fn the_index_refuses_no_embedding(backend: Backend) {
    let site = backend.site();
    let exact = open_exact(&site, DIMENSIONS).await;
    fill(&exact, "ada", 0..1_100).await;
    let indexed = open_indexed(&site, DIMENSIONS).await;
    let put = async |user, key, vector: &[f32]| {
        let put = exact.put(["users", user], key, 0);
        put.index_text(format!("{vector:?}")).await.unwrap();
    };
    let closest = async |vector: &[f32]| {
        let search = indexed.search(["users", "ada"]).limit(1);
        keys_and_scores(search.query(format!("{vector:?}"))).await
    };

    put("ada", "zero", &[0.0; DIMENSIONS]).await;
    let unindexed = exact.put(["users", "ada"], "none", 0).unindexed();
    unindexed.await.unwrap();
    put("bo", "short", &[1.0; 3]).await;
    put("bo", "long", &[1.0; 16_000]).await;
    for (key, number) in [("huge", f32::MAX), ("tiny", -1e-44)] {
        let vector = [number; DIMENSIONS];
        put("ada", key, &vector).await;
        assert_eq!(closest(&vector).await, [(key.to_owned(), Some(1.0))]);
    }

    // As without the index, a search does not pass over the items of another model in silence.
    let among_others = indexed.search(["users"]).query("1").await;
    refusal(among_others, ErrorKind::Embedding, "put the items again");
    let of_another = indexed.search(["users", "ada"]).query("[1, 2]").await;
    refusal(of_another, ErrorKind::Embedding, "put the items again");
}
