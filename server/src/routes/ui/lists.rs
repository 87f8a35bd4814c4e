//! A graph's threads, and the inbox of all graphs' open questions.

use std::time::UNIX_EPOCH;

use axum::Json;
use serde_json::{Value, json};
use stategraph::{Status, ThreadInfo, ThreadList};

use super::{graphs, questions};
use crate::{
    base::refusal::{ApiResult, Refusal},
    resources::thread::{self, Thread},
    routes::api::Api,
    wire::search::check_limit,
};

const PAGE_THREADS: usize = 50;
/// How many threads one request of a search looks through. The page asks again for the rest.
const SEARCHED_THREADS: usize = 1_000;

fn owned(api: &Api, info: ThreadInfo) -> Option<Thread> {
    Thread::listed(info).filter(|thread| thread.belongs_to(&api.owner))
}

/// The list from the request's cursor on.
fn query(api: &Api, graph: &str) -> ThreadList {
    let after = api.param("after").unwrap_or_default();
    thread::list_of_graph(&api.shared, &api.owner, graph).after(after)
}

fn row(thread: &Thread) -> Value {
    let active = thread.info.active_at().duration_since(UNIX_EPOCH);
    json!({
        "id": thread.id,
        "graph": thread.info.app(),
        "title": thread.title(),
        "active_ms": active.unwrap_or_default().as_millis() as u64,
        "status": thread.info.status(),
        "stop_reason": thread.info.stop_reason(),
    })
}

/// `words` are in lower case. Each must be in the thread's title or id.
fn matches(thread: &Thread, words: &str) -> bool {
    let title = thread.title().unwrap_or_default().to_lowercase();
    let id = thread.id.to_string();
    // Any few digits are in many ids.
    let is_in_id = |word: &str| word.len() >= 8 && id.contains(word);
    let mut words = words.split_whitespace();
    words.all(|word| title.contains(word) || is_in_id(word))
}

/// A page may be short or empty although `next` says that the list goes on.
pub(in crate::routes) async fn threads(api: Api) -> ApiResult<Json<Value>> {
    let words = api.param("search").unwrap_or_default().to_lowercase();
    let read = if words.is_empty() {
        PAGE_THREADS
    } else {
        SEARCHED_THREADS
    };
    let mut query = query(&api, graphs::named(&api)?.name()).limit(read);
    if let Some(status) = api.param("status").filter(|status| !status.is_empty()) {
        let status = serde_json::from_value(status.into());
        query = query.status(status.map_err(|cause| Refusal::invalid(format!("status: {cause}")))?);
    }
    let listed = query.await?;
    let last = listed.last().filter(|_| listed.len() == read);
    let mut next = last.map(|last| last.cursor().to_owned());

    let mut rows = Vec::new();
    let threads = listed.into_iter().filter_map(|info| owned(&api, info));
    for thread in threads.filter(|thread| matches(thread, &words)) {
        let mut row = row(&thread);
        row["is_busy"] = thread.is_busy(&api.shared).await?.into();
        rows.push(row);
        if rows.len() == PAGE_THREADS {
            next = Some(thread.info.cursor().into());
            break;
        }
    }
    Ok(Json(json!({ "threads": rows, "next": next })))
}

/// The threads that wait, newest first, and then those in `also`. With `questions` each has those.
pub(in crate::routes) async fn inbox(api: Api) -> ApiResult<Json<Value>> {
    let wants_questions = api.flag("questions")?;
    let mut waiting = Vec::new();
    for graph in api.shared.apps.keys() {
        let query = query(&api, graph).status(Status::Waiting);
        waiting.extend(query.limit(PAGE_THREADS + 1).await?);
    }
    // All lists have the same order, so one cursor serves for them all.
    waiting.sort_by(|one, other| one.cursor().cmp(other.cursor()));
    let has_more = waiting.len() > PAGE_THREADS;
    waiting.truncate(PAGE_THREADS);
    let next = waiting.last().filter(|_| has_more);
    let next = next.map(|last| last.cursor().to_owned());

    let mut threads = Vec::from_iter(waiting.into_iter().filter_map(|info| owned(&api, info)));
    let also = api.params("also");
    check_limit(also.len().max(1))?;
    for id in also {
        let id = id.parse();
        let id = id.map_err(|_| Refusal::invalid("also: the id of a thread is a UUID"))?;
        if threads.iter().all(|thread| thread.id != id) {
            threads.extend(Thread::look_up(&api.shared, &api.owner, id).await?);
        }
    }

    let mut rows = Vec::new();
    for thread in threads {
        let mut row = row(&thread);
        if wants_questions {
            // This is read first, so the questions are those after any answer that has been used.
            row["is_busy"] = thread.is_busy(&api.shared).await?.into();
            // One thread that cannot be loaded must not hide the others.
            match questions_of(&api, &thread).await {
                Ok(questions) => row["questions"] = questions.into(),
                Err(refusal) if refusal.is_outage() => return Err(refusal),
                Err(refusal) => row["error"] = refusal.detail.into(),
            }
        }
        rows.push(row);
    }
    Ok(Json(json!({ "threads": rows, "next": next })))
}

async fn questions_of(api: &Api, thread: &Thread) -> ApiResult<Vec<Value>> {
    match thread.app(&api.shared)? {
        Some(app) => questions::of_state(app, &app.state(thread.key(), None).await?),
        None => Ok(Vec::new()),
    }
}
