//! Passwords that come from a callback.

use std::{
    future::{pending, ready},
    sync::{
        Arc, Barrier,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use stategraph::{Database, ErrorKind, ServerOptions, prelude::StoreHandle};
use tokio::{
    sync::{Notify, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::{
    admin::{Admin, PASSWORD},
    assert_works, login, refusal,
};
use crate::{
    rig::{Backend, Site, on_backends},
    runs::shop::until,
};

on_backends!(postgres, mysql =>
    a_new_connection_gets_the_password_of_the_moment,
    callers_who_leave_before_a_login_ends_still_get_a_connection,
);
on_backends!(postgres, mysql, redis =>
    a_callback_that_fails_is_asked_again,
    no_password_of_a_callback_shows,
);
on_backends!(postgres =>
    a_callback_that_blocks_stops_no_other_database,
    a_callback_that_never_gives_a_password_is_blamed,
);
on_backends!(mongodb => a_driver_that_cannot_ask_refuses_a_callback);

/// A site whose URL has a wrong password, and the right one.
fn with_wrong_password(backend: Backend) -> (Site, String) {
    let mut site = backend.site();
    let password = login(&site.url).split_once(':').unwrap().1.to_owned();
    site.url = site.url.replace(&password, "stale");
    (site, password)
}

fn always(site: &Site, password: &str) -> ServerOptions<Database> {
    let password = password.to_owned();
    site.options()
        .password_callback(move || ready(Ok(password.clone())))
}

async fn a_new_connection_gets_the_password_of_the_moment(backend: Backend) {
    let mut admin = Admin::connect(&backend.url()).await;
    let site = admin.add_worker(&backend.site()).await;
    let user = &site.prefix;
    let (password, current) = watch::channel(PASSWORD);
    let options = site
        .options()
        .password_callback(move || ready(Ok(current.borrow().to_string())));
    let database = options.open(&site.url).await.unwrap();
    assert_works(database.clone()).await;

    admin
        .run_either(
            format!("ALTER USER {user} PASSWORD 'renewed'"),
            format!("ALTER USER {user} IDENTIFIED BY 'renewed'"),
        )
        .await;
    password.send_replace("renewed");
    admin.kill_connections_of(user).await;
    while !admin.connections_of(user).await.is_empty() {}
    assert_works(database).await;
}

async fn callers_who_leave_before_a_login_ends_still_get_a_connection(backend: Backend) {
    const LOGIN: Duration = Duration::from_millis(400);
    let mut admin = Admin::connect(&backend.url()).await;
    let site = admin.add_worker(&backend.site()).await;
    let slow = site
        .options()
        .auto_setup(false)
        .password_callback(|| async {
            sleep(LOGIN).await;
            Ok(PASSWORD.to_owned())
        });
    let store = StoreHandle::new(slow.open(&site.url).await.unwrap());
    admin.kill_connections_of(&site.prefix).await;
    while !admin.connections_of(&site.prefix).await.is_empty() {}
    until(async || timeout(LOGIN / 2, store.item(["a"], "b")).await.is_ok()).await;
}

async fn a_callback_that_fails_is_asked_again(backend: Backend) {
    let (site, password) = with_wrong_password(backend);
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let options = site.options().password_callback(move || {
        ready(match counter.fetch_add(1, Relaxed) {
            0 | 1 => Err("the vault is sealed".into()),
            _ => Ok(password.clone()),
        })
    });
    assert_works(options.open(&site.url).await.unwrap()).await;
    assert_eq!(
        calls.load(Relaxed),
        3,
        "an open connection needs no password"
    );
}

async fn no_password_of_a_callback_shows(backend: Backend) {
    let (site, password) = with_wrong_password(backend);
    let options = always(&site, &password);
    let database = options.clone().open(&site.url).await.unwrap();
    assert!(!format!("{options:?} {database:?}").contains(&password));

    let opened = always(&site, "hunter2").open(&backend.url()).await;
    assert!(!refusal(opened, ErrorKind::Storage, "refused the login").contains("hunter2"));

    let options = site
        .options()
        .password_callback(|| async { panic!("hunter2") });
    let opened = options.open(&site.url).await;
    assert!(!refusal(opened, ErrorKind::Storage, "panicked").contains("hunter2"));
}

async fn a_callback_that_blocks_stops_no_other_database(backend: Backend) {
    let (site, password) = with_wrong_password(backend);
    let bystander = always(&site, &password);
    let has_begun = Arc::new(Notify::new());
    let gate = Arc::new(Barrier::new(2));
    let shared = (has_begun.clone(), gate.clone(), password);
    let options = site.options().password_callback(move || {
        let (has_begun, gate, password) = shared.clone();
        async move {
            // Even a task that the callback spawns may block.
            let block = async move {
                has_begun.notify_one();
                gate.wait();
            };
            tokio::spawn(block).await?;
            Ok(password)
        }
    });
    let meanwhile = async {
        has_begun.notified().await;
        assert_works(bystander.open(&site.url).await.unwrap()).await;
        spawn_blocking(move || gate.wait()).await.unwrap();
    };
    let (opened, ()) = tokio::join!(options.open(&site.url), meanwhile);
    opened.unwrap();
}

async fn a_callback_that_never_gives_a_password_is_blamed(backend: Backend) {
    let site = backend.site();
    let options = site.options().timeout(Duration::from_secs(4));
    let failing = options
        .clone()
        .password_callback(|| ready(Err("the vault is sealed".into())));
    let silent = options.password_callback(pending);
    let (failed, timed_out) = tokio::join!(failing.open(&site.url), silent.open(&site.url));
    refusal(failed, ErrorKind::Storage, "failed: the vault is sealed");
    refusal(
        timed_out,
        ErrorKind::Storage,
        "`password_callback` did not answer",
    );
}

async fn a_driver_that_cannot_ask_refuses_a_callback(backend: Backend) {
    let site = backend.site();
    let opened = always(&site, "unused").open(&site.url).await;
    refusal(
        opened,
        ErrorKind::InvalidDatabase,
        "remove `password_callback`",
    );
}
