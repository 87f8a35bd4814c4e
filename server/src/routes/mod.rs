//! The routes of the protocol and of the page. Each handler takes an [`Api`](api::Api), which is what authenticates it.

mod api;
mod assistants;
mod commands;
mod crons;
mod graphs;
mod guard;
mod health;
mod runs;
mod states;
mod store;
mod thread_search;
mod threads;
mod ui;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::StatusCode,
    middleware::from_fn_with_state,
    routing::{get, post},
};

use crate::base::{refusal::Refusal, shared::Shared};

pub(crate) fn router<S>(shared: Arc<Shared>) -> Router<S> {
    let mut routes = Router::new();
    if shared.settings.has_ui {
        routes = routes
            .route("/ui", get(ui::files::page))
            .route("/ui/", get(ui::files::without_slash))
            .route("/ui/files/{file}", get(ui::files::file))
            .route("/ui/graphs", get(ui::graphs::list))
            .route("/ui/inbox", get(ui::lists::inbox))
            .route("/ui/threads", get(ui::lists::threads))
            .route("/ui/threads/{thread}/events", get(ui::watch::events))
            .route("/ui/threads/{thread}/runs", post(ui::runs::start));
    }
    routes
        .route("/ok", get(health::ok))
        .route("/ready", get(health::ready))
        .route("/metrics", get(health::metrics))
        .route("/info", get(health::info))
        .route("/assistants", post(assistants::create))
        .route("/assistants/search", post(assistants::search))
        .route("/assistants/count", post(assistants::count))
        .route(
            "/assistants/{assistant}",
            get(assistants::get)
                .patch(assistants::patch)
                .delete(assistants::delete),
        )
        .route(
            "/assistants/{assistant}/versions",
            post(assistants::versions),
        )
        .route(
            "/assistants/{assistant}/latest",
            post(assistants::set_latest),
        )
        .route("/assistants/{assistant}/graph", get(graphs::graph))
        .route("/assistants/{assistant}/schemas", get(graphs::schemas))
        .route("/assistants/{assistant}/subgraphs", get(graphs::subgraphs))
        .route(
            "/assistants/{assistant}/subgraphs/{namespace}",
            get(graphs::subgraphs),
        )
        .route("/threads", post(threads::create))
        .route("/threads/search", post(thread_search::search))
        .route("/threads/count", post(thread_search::count))
        .route("/threads/prune", post(threads::prune))
        .route(
            "/threads/{thread}",
            get(threads::get)
                .patch(threads::patch)
                .delete(threads::delete),
        )
        .route("/threads/{thread}/copy", post(threads::copy))
        .route(
            "/threads/{thread}/state",
            get(states::get).post(states::update),
        )
        .route(
            "/threads/{thread}/state/checkpoint",
            post(states::at_checkpoint),
        )
        .route("/threads/{thread}/state/{checkpoint}", get(states::get))
        .route(
            "/threads/{thread}/history",
            get(states::history_by_query).post(states::history),
        )
        .route("/threads/{thread}/stream", get(runs::follow_thread))
        .route("/threads/{thread}/commands", post(commands::command))
        .route("/threads/{thread}/stream/events", post(commands::events))
        .route("/threads/{thread}/runs", get(runs::list).post(runs::create))
        .route("/threads/{thread}/runs/wait", post(runs::wait))
        .route("/threads/{thread}/runs/stream", post(runs::stream))
        .route("/threads/{thread}/runs/crons", post(crons::create))
        .route(
            "/threads/{thread}/runs/{run}",
            get(runs::get).delete(runs::delete),
        )
        .route("/threads/{thread}/runs/{run}/join", get(runs::join))
        .route("/threads/{thread}/runs/{run}/stream", get(runs::rejoin))
        .route("/threads/{thread}/runs/{run}/cancel", post(runs::cancel))
        .route("/runs", post(runs::create))
        .route("/runs/wait", post(runs::wait))
        .route("/runs/stream", post(runs::stream))
        .route("/runs/batch", post(runs::create_batch))
        .route("/runs/cancel", post(runs::cancel_many))
        .route("/runs/crons", post(crons::create))
        .route("/runs/crons/search", post(crons::search))
        .route("/runs/crons/count", post(crons::count))
        .route(
            "/runs/crons/{cron}",
            get(crons::get).patch(crons::patch).delete(crons::delete),
        )
        .route(
            "/store/items",
            get(store::get).put(store::put).delete(store::delete),
        )
        .route("/store/items/search", post(store::search))
        .route("/store/namespaces", post(store::namespaces))
        .method_not_allowed_fallback(async || {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "the route does not take this method",
            )
        })
        .layer(DefaultBodyLimit::max(shared.settings.limits.body_bytes))
        .layer(guard::cors(&shared.settings))
        .layer(from_fn_with_state(shared.clone(), guard::guard))
        .with_state(shared)
}
