//! `/threads/search` and `/threads/count`.

use std::collections::BTreeSet;

use axum::{Json, response::Response};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::api::{Api, Body};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        settings::MAX_PAGE,
    },
    resources::thread::{self, STATUSES, Thread},
    wire::{
        Object, check_metadata,
        search::{Order, Paging, has_all},
        time,
    },
};

const SORTABLE: [&str; 5] = [
    "updated_at",
    "state_updated_at",
    "created_at",
    "thread_id",
    "status",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    ids: Option<Vec<Uuid>>,
    metadata: Object,
    values: Object,
    status: Option<String>,
}

impl Filter {
    fn read(body: Body) -> ApiResult<Self> {
        let filter: Self = body.read()?;
        if filter
            .status
            .as_deref()
            .is_some_and(|status| !STATUSES.contains(&status))
        {
            return Err(Refusal::invalid(format!(
                "status: expected one of {STATUSES:?}"
            )));
        }
        if filter.ids.as_ref().is_some_and(|ids| ids.len() > MAX_PAGE) {
            return Err(Refusal::invalid(format!("ids: at most {MAX_PAGE}")));
        }
        check_metadata(&filter.metadata)?;
        Ok(filter)
    }

    /// The cheapest checks come first.
    async fn admits(&self, api: &Api, thread: &Thread) -> ApiResult<bool> {
        if !has_all(thread.info.metadata(), &self.metadata) {
            return Ok(false);
        }
        if let Some(status) = &self.status
            && status != thread.status(&api.shared).await?
        {
            return Ok(false);
        }
        if self.values.is_empty() {
            return Ok(true);
        }
        let shown = thread.json(&api.shared, true).await?;
        Ok(shown["values"]
            .as_object()
            .is_some_and(|values| has_all(values, &self.values)))
    }

    /// The matching threads. Without `ids` they are the newest first, and `enough` ends the search.
    async fn find(&self, api: &Api, enough: usize) -> ApiResult<Vec<Thread>> {
        let mut found = Vec::new();
        if let Some(ids) = &self.ids {
            for id in BTreeSet::from_iter(ids) {
                if let Some(thread) = Thread::look_up(&api.shared, &api.owner, *id).await?
                    && self.admits(api, &thread).await?
                {
                    found.push(thread);
                }
            }
            return Ok(found);
        }
        let mut query =
            thread::list(&api.shared, &api.owner, &self.metadata).limit(enough.min(256));
        while found.len() < enough
            && let page = query.clone().await?
            && let Some(last) = page.last()
        {
            query = query.after(last.cursor()).limit(256);
            for thread in page.into_iter().filter_map(Thread::listed) {
                if found.len() < enough && self.admits(api, &thread).await? {
                    found.push(thread);
                }
            }
        }
        Ok(found)
    }
}

pub(super) async fn search(api: Api, body: Body) -> ApiResult<Response> {
    let paging: Paging = body.peek()?;
    let field = paging.sort_field(&SORTABLE)?;
    let is_newest_first = field.ends_with("updated_at") && paging.sort_order == Order::Desc;
    let enough = if is_newest_first {
        paging.needed()
    } else {
        usize::MAX
    };

    let mut threads = Vec::new();
    for thread in Filter::read(body)?.find(&api, enough).await? {
        let key = match field {
            "created_at" => time(thread.created_at()),
            "thread_id" => thread.id.to_string(),
            "status" => thread.status(&api.shared).await?.into(),
            _ => time(thread.info.active_at()),
        };
        threads.push((Value::from(key), thread));
    }
    threads.sort_by(|one, other| paging.compare(&one.0, &other.0));
    let (threads, next) = paging.cut(threads);

    let with_state = paging.selects("values") || paging.selects("interrupts");
    let mut page = Vec::new();
    for (_, thread) in threads {
        page.push(thread.json(&api.shared, with_state).await?);
    }
    Ok(paging.respond(page, next))
}

pub(super) async fn count(api: Api, body: Body) -> ApiResult<Json<usize>> {
    Ok(Json(
        Filter::read(body)?.find(&api, usize::MAX).await?.len(),
    ))
}
