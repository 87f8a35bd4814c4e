//! Deletion, expiry, export and encryption cover runs, events, timers and metadata.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use stategraph::{
    RunStatus,
    encryption::{Encrypted, Key},
    prelude::*,
    transfer::Import,
};

use super::shop::*;
use crate::{
    format::{dumps::sqlite, export},
    rig::{Backend, Meddled, Meddling, on_backends},
};

on_backends!(all =>
    a_deleted_thread_leaves_nothing_for_the_next,
    a_worker_does_not_bring_back_a_thread_that_is_deleted_under_it,
    an_import_goes_on_with_runs_timers_and_metadata,
    lists_by_metadata_work_throughout_a_change_of_key,
);
on_backends!(memory =>
    expiry_spares_threads_that_have_work_ahead,
    a_running_run_is_imported_as_cancelled,
);
on_backends!(sqlite =>
    finished_runs_and_their_events_are_swept,
    an_encrypted_file_shows_no_input_event_or_metadata,
    a_damaged_run_holds_up_only_its_own_thread,
);

/// Gives the thread `t` a row of every kind: metadata, a finished run with events, a sleeping run and
/// a queued one.
async fn fill(place: &Place, app: &ShopApp) {
    let worker = Working::start(app.worker());
    let thread = app.thread("t");
    thread
        .set_metadata([("secret key", "secret user")])
        .await
        .unwrap();
    place.gate.let_pass(1);
    let call = |id, job| {
        thread
            .invoke(order("secret input", job))
            .call_id(id)
            .enqueue()
    };
    call("done", "emit")
        .keep_events(StreamMode::CUSTOM)
        .await
        .unwrap();
    until_status(
        &call("sleeping", "sleep").await.unwrap(),
        RunStatus::Sleeping,
    )
    .await;
    call("queued", "").await.unwrap();
    worker.shut_down().await;
}

async fn check_and_finish(place: &Place, app: &ShopApp, id: &str) {
    let thread = app.thread(id);
    let listed = app
        .threads()
        .metadata("secret key", "secret user")
        .newest_first()
        .await
        .unwrap();
    assert!(listed.iter().map(|thread| thread.id()).eq([id]));
    let mut events = thread.run("done").follow(StreamMode::CUSTOM);
    let Event::Custom(first) = events.next().await.unwrap().unwrap().1 else {
        panic!()
    };
    assert_eq!(first.to_json().unwrap(), "before");

    let _worker = Working::start(app.worker());
    place.clock.advance(HOUR);
    assert_eq!(
        finished(&thread.run("queued")).await,
        ["secret input shipped"; 3].join(" ")
    );
}

async fn a_deleted_thread_leaves_nothing_for_the_next(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app().with_name("shop");
    fill(&place, &app).await;
    let thread = app.thread("t");
    let waiting = tokio::spawn({
        let run = thread.run("queued");
        async move { run.wait().await }
    });
    assert!(thread.delete().await.unwrap());
    fails(
        waiting.await.unwrap(),
        ErrorKind::UnknownRun,
        "no run \"queued\"",
    );
    assert!(thread.metadata().await.unwrap().is_empty() && app.runs().await.unwrap().is_empty());

    place.clock.advance(HOUR);
    let _worker = Working::start(app.worker());
    catch_up(&app).await;
    assert_eq!(thread.status().await.unwrap(), None);
    let again = place
        .app()
        .with_name("other")
        .thread("t")
        .invoke(order("a", ""))
        .call_id("done");
    assert_eq!(again.await.unwrap().values().log, ["a", "shipped"]);
    if backend == Backend::Sqlite {
        assert_eq!(count_rows(&place), 2);
    }
}

/// The deletion gets in before each of the worker's operations on the thread in turn.
async fn a_worker_does_not_bring_back_a_thread_that_is_deleted_under_it(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app().with_name("shop");
    for moment in 0.. {
        let thread = app.thread(format!("doomed {moment}"));
        enqueue(&thread, "secret", "").await;
        let operations = Arc::new(AtomicUsize::new(0));
        let meddled = Meddled::new(&place.database, {
            let (operations, thread) = (operations.clone(), thread.clone());
            move |_, subject| {
                if !subject.contains("doomed") || operations.fetch_add(1, SeqCst) != moment {
                    return Meddling::Pass;
                }
                let thread = thread.clone();
                Meddling::After(Box::pin(async move { _ = thread.delete().await.unwrap() }))
            }
        });
        let worker = place.app_on(meddled).with_name("shop").worker();
        let worker = Working::start(worker.max_concurrent_threads(1));
        catch_up(&app).await;
        worker.shut_down().await;
        if operations.load(SeqCst) <= moment {
            assert!(moment > 5, "the worker made only {moment} operations");
            break;
        }
        assert_eq!(thread.status().await.unwrap(), None, "at {moment}");
        assert_eq!(thread.runs().await.unwrap().len(), 0, "at {moment}");
        if backend == Backend::Sqlite {
            assert_eq!(count_rows(&place), 0, "at {moment}");
        }
    }
}

fn count_rows(place: &Place) -> u32 {
    let sql = "SELECT count(*) FROM stategraph_rows";
    sqlite::connect(&place.site)
        .query_row(sql, [], |row| row.get(0))
        .unwrap()
}

async fn an_import_goes_on_with_runs_timers_and_metadata(backend: Backend) {
    let origin = Place::new(Backend::Memory).await;
    fill(&origin, &origin.app().with_name("shop")).await;
    let file = export(origin.database.clone(), "t").await.unwrap();
    assert!(file.starts_with(r#"{"format":"stategraph-thread","version":2,"#));
    let (cut_off, _) = file.trim_end().rsplit_once('\n').unwrap();
    fails(
        Import::read(cut_off),
        ErrorKind::InvalidImport,
        "lacks some of the thread's runs",
    );

    let place = Place::new(backend).await;
    let app = place.app().with_name("shop");
    app.thread("copy").set_metadata([("old", 1)]).await.unwrap();
    let old = enqueue(&app.thread("copy"), "old", "").await;
    let import = Import::read(&file)
        .unwrap()
        .with_id("copy")
        .with_overwrite();
    import.store(place.database.clone()).await.unwrap();
    fails(old.status().await, ErrorKind::UnknownRun, "no run");
    assert_eq!(app.thread("copy").metadata().await.unwrap().len(), 1);
    check_and_finish(&place, &app, "copy").await;
}

async fn a_running_run_is_imported_as_cancelled(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let run = enqueue(&place.thread("t"), "a", "hang").await;
    place.gate.until_begun(1).await;
    let file = export(place.database.clone(), "t").await.unwrap();
    Import::read(file)
        .unwrap()
        .with_id("copy")
        .store(place.database.clone())
        .await
        .unwrap();
    let copy = place.thread("copy").run(run.id());
    fails(copy.wait().await, ErrorKind::Cancelled, "are kept");
    place.gate.let_pass(1);
    assert_eq!(finished(&run).await, "a shipped");
}

async fn lists_by_metadata_work_throughout_a_change_of_key(backend: Backend) {
    let place = Place::new(backend).await;
    let [old, new] = [(); 2].map(|()| Key::generate().unwrap());
    let under = |key: &Key| Encrypted::new(place.database.clone(), key.clone());
    let app_on = |database| place.app_on(database).with_name("shop");
    fill(&place, &app_on(under(&old))).await;

    let both = under(&new).with_read_key(old.clone());
    let app = app_on(both.clone());
    app.thread("later")
        .set_metadata([("secret key", "secret user")])
        .await
        .unwrap();
    let found = app
        .threads()
        .metadata("secret key", "secret user")
        .newest_first()
        .await
        .unwrap();
    assert!(found.iter().map(|thread| thread.id()).eq(["later", "t"]));
    app.thread("later").delete().await.unwrap();
    let without_old_key = app_on(under(&new)).thread("t").metadata().await;
    fails(
        without_old_key,
        ErrorKind::MissingEncryptionKey,
        "the row of its metadata",
    );

    let report = both.rotate_threads().await.unwrap();
    assert!(report.is_complete() && report.changed() >= 6, "{report}");
    assert_eq!(both.rotate_threads().await.unwrap().changed(), 0);
    check_and_finish(&place, &app_on(under(&new)), "t").await;
    // Deleting needs no key.
    assert!(place.thread("t").delete().await.unwrap());
    assert!(app.runs().await.unwrap().is_empty());
}

async fn an_encrypted_file_shows_no_input_event_or_metadata(backend: Backend) {
    let mut lists = Vec::new();
    for key in [None, Some(Key::generate().unwrap())] {
        let place = Place::new(backend).await;
        let is_encrypted = key.is_some();
        let app = key.map_or(place.app(), |key| {
            place.app_on(Encrypted::new(place.database.clone(), key))
        });
        fill(&place, &app).await;
        let file = String::from_utf8_lossy(&sqlite::dump(&place.site)).into_owned();
        for secret in ["secret key", "secret user", "secret input", "before"] {
            assert_eq!(file.contains(secret), !is_encrypted, "{secret}");
        }
        let sql = "SELECT substr(tag, 1, 17) FROM stategraph_tags WHERE substr(tag, 1, 1) = x'6d'";
        lists.push(
            sqlite::connect(&place.site)
                .query_row(sql, [], |row| row.get::<_, Vec<u8>>(0))
                .unwrap(),
        );
    }
    assert_ne!(lists[0], lists[1]);
}

async fn expiry_spares_threads_that_have_work_ahead(backend: Backend) {
    let place = Place::new(backend).await;
    for (id, job) in [
        ("asking", "ask"),
        ("delayed", ""),
        ("idle", ""),
        ("sleeping", "sleep"),
    ] {
        place
            .thread(id)
            .set_metadata([("user", "ada")])
            .await
            .unwrap();
        _ = place
            .thread(id)
            .invoke(order("a", job))
            .call_id("one")
            .await
            .unwrap();
    }
    place
        .thread("delayed")
        .resume()
        .enqueue()
        .delay(HOUR)
        .await
        .unwrap();
    let report = place.app().threads().expire(Duration::ZERO).await.unwrap();
    assert_eq!((report.changed(), report.skipped()), (1, 3));
    let idle = place.thread("idle");
    assert!(idle.metadata().await.unwrap().is_empty() && idle.runs().await.unwrap().is_empty());
}

async fn finished_runs_and_their_events_are_swept(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app();
    fill(&place, &app).await;
    check_and_finish(&place, &app, "t").await;
    place.clock.advance(24 * HOUR);
    fails(
        app.thread("t").run("done").wait().await,
        ErrorKind::UnknownRun,
        "with_run_retention",
    );
    let worker = place.worker();
    until(async || count_rows(&place) == 1).await;
    worker.shut_down().await;

    // Where no worker runs, calls with an id do the sweeping.
    for number in 0..10 {
        let call = app
            .thread(number.to_string())
            .invoke(order("a", ""))
            .call_id("one");
        call.await.unwrap().done().unwrap();
        place.clock.advance(24 * HOUR);
    }
    assert_eq!(count_rows(&place), 2);
}

async fn a_damaged_run_holds_up_only_its_own_thread(backend: Backend) {
    let place = Place::new(backend).await;
    let damaged = enqueue(&place.thread("row"), "a", "").await;
    place
        .thread("log")
        .invoke(order("a", ""))
        .await
        .unwrap()
        .done()
        .unwrap();
    let sql = "UPDATE stategraph_rows SET body = x'00'; UPDATE stategraph_records SET body = x'00'";
    sqlite::connect(&place.site).execute_batch(sql).unwrap();
    let on_damaged_log = enqueue(&place.thread("log"), "b", "").await;

    let _worker = place.worker();
    catch_up(&place.app()).await;
    fails(
        damaged.wait().await,
        ErrorKind::Decode,
        "one of its runs fails its checksum",
    );
    fails(
        on_damaged_log.wait().await,
        ErrorKind::Decode,
        "fails its checksum",
    );
    let listed = place.app().runs().await.unwrap();
    assert!(
        listed
            .iter()
            .map(|run| (run.thread_id(), run.status()))
            .eq([("log", RunStatus::Failed), ("row", RunStatus::Failed)])
    );
    assert!(place.thread("row").delete().await.unwrap());
}
