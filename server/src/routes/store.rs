//! `/store`.

use axum::{Json, http::StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::{
    prelude::StoreHandle,
    store::{Field, Filter, Item, Namespace},
};

use super::api::{Api, Body};
use crate::{
    base::refusal::{ApiResult, Refusal},
    wire::{Object, minutes, search::check_limit, time},
};

const ANY_LABEL: &str = "*";

#[derive(Deserialize)]
struct Place {
    namespace: Vec<String>,
    key: String,
}

#[derive(Deserialize)]
struct Put {
    namespace: Vec<String>,
    key: String,
    value: Object,
    ttl: Option<f64>,
    index: Option<Index>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected false, or a list of fields")]
enum Index {
    Whether(bool),
    Fields(Vec<String>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    namespace_prefix: Vec<String>,
    filter: Object,
    query: String,
    limit: Option<usize>,
    offset: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Namespaces {
    prefix: Vec<String>,
    suffix: Vec<String>,
    max_depth: Option<usize>,
    limit: Option<usize>,
    offset: usize,
}

fn store(api: &Api) -> StoreHandle {
    api.owner.store(&api.shared.store)
}

/// An address joins labels with dots, so only such labels can be read back.
fn check_labels(labels: &[String]) -> ApiResult<()> {
    if labels
        .iter()
        .any(|label| label.is_empty() || label.contains('.'))
    {
        return Err(Refusal::invalid(
            "namespace: a label cannot be empty or hold a dot",
        ));
    }
    Ok(())
}

fn item_json(item: &Item) -> Value {
    json!({
        "namespace": item.namespace().labels(),
        "key": item.key(),
        "value": item.value(),
        "created_at": time(item.created_at()),
        "updated_at": time(item.updated_at()),
    })
}

pub(super) async fn put(api: Api, body: Body) -> ApiResult<StatusCode> {
    let Put {
        namespace,
        key,
        value,
        ttl,
        index,
    } = body.read()?;
    check_labels(&namespace)?;
    if namespace.is_empty() {
        return Err(Refusal::bad("namespace: expected at least one label"));
    }
    let mut put = store(&api).put(namespace, key, &value);
    if let Some(ttl) = ttl {
        put = put.ttl(minutes("ttl", ttl)?);
    }
    match index {
        Some(Index::Whether(false)) => put = put.unindexed(),
        Some(Index::Fields(paths)) => put = put.index_text(text_at(&value.into(), &paths)),
        Some(Index::Whether(true)) | None => {}
    }
    put.await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The fields at these paths with dots, a line each.
fn text_at(value: &Value, paths: &[String]) -> String {
    let mut lines = Vec::new();
    for path in paths {
        match path.split('.').fold(value, |value, name| &value[name]) {
            Value::Null => {}
            Value::String(text) => lines.push(text.clone()),
            other => lines.push(other.to_string()),
        }
    }
    lines.join("\n")
}

pub(super) async fn get(api: Api) -> ApiResult<Json<Value>> {
    let key = api
        .param("key")
        .ok_or_else(|| Refusal::invalid("missing parameter `key`"))?;
    let labels = api.param("namespace").unwrap_or_default().split('.');
    let item = store(&api)
        .item(
            Vec::from_iter(labels.filter(|label| !label.is_empty())),
            key,
        )
        .await?;
    Ok(Json(item.as_ref().map(item_json).into()))
}

pub(super) async fn delete(api: Api, body: Body) -> ApiResult<StatusCode> {
    let Place { namespace, key } = body.read()?;
    check_labels(&namespace)?;
    store(&api).delete(namespace, key).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Adds the conditions that `wanted` has for `field`.
fn add_filters(field: Field, wanted: &Value, filters: &mut Vec<Filter>) -> ApiResult<()> {
    let Some(conditions) = wanted
        .as_object()
        .filter(|conditions| !conditions.is_empty())
    else {
        filters.push(field.eq(wanted.clone()));
        return Ok(());
    };
    for (name, value) in conditions {
        let (field, operand) = (field.clone(), value.clone());
        filters.push(match name.as_str() {
            "$eq" => field.eq(operand),
            "$ne" => field.ne(operand),
            "$gt" => field.gt(operand),
            "$gte" => field.ge(operand),
            "$lt" => field.lt(operand),
            "$lte" => field.le(operand),
            _ if name.starts_with('$') => {
                return Err(Refusal::invalid(format!(
                    "filter: {name:?} is none of $eq, $ne, $gt, $gte, $lt and $lte"
                )));
            }
            _ => {
                add_filters(field.field(name), value, filters)?;
                continue;
            }
        });
    }
    Ok(())
}

pub(super) async fn search(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let request: Search = body.read()?;
    let limit = request.limit.unwrap_or(10);
    check_limit(limit)?;
    check_labels(&request.namespace_prefix)?;
    let mut filters = Vec::new();
    for (name, wanted) in &request.filter {
        add_filters(Field::new(name), wanted, &mut filters)?;
    }
    let mut search = store(&api)
        .search(request.namespace_prefix)
        .limit(limit)
        .offset(request.offset);
    for filter in filters {
        search = search.filter(filter);
    }
    // Without embeddings, clients expect the items in their order and with no score.
    if !request.query.is_empty() && api.shared.store.has_embeddings() {
        search = search.query(request.query);
    }
    let items = search.await?;
    let scored = |item: &Item| {
        let mut json = item_json(item);
        json["score"] = item.score().into();
        json
    };
    Ok(Json(
        json!({ "items": Vec::from_iter(items.iter().map(scored)) }),
    ))
}

pub(super) async fn namespaces(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let request: Namespaces = body.read()?;
    let limit = request.limit.unwrap_or(100);
    check_limit(limit)?;
    check_labels(&request.prefix)?;
    check_labels(&request.suffix)?;
    let (prefix, suffix) = (&request.prefix, &request.suffix);
    let is_plain = |label: &&String| *label != ANY_LABEL;
    let mut plain_suffix = Vec::from_iter(suffix.iter().rev().take_while(is_plain).cloned());
    plain_suffix.reverse();
    let list = store(&api)
        .namespaces()
        .prefix(Vec::from_iter(prefix.iter().take_while(is_plain).cloned()))
        .suffix(plain_suffix);
    let depth = request.max_depth.unwrap_or(usize::MAX);
    if prefix.iter().chain(suffix).all(|label| is_plain(&label)) {
        let found = list
            .max_depth(depth)
            .limit(limit)
            .offset(request.offset)
            .await?;
        let labels = Vec::from_iter(found.iter().map(Namespace::labels));
        return Ok(Json(json!({ "namespaces": labels })));
    }

    let found = list.limit(usize::MAX).await?;
    let mut matching = Vec::new();
    for labels in found.iter().map(Namespace::labels) {
        let end = &labels[labels.len().saturating_sub(suffix.len())..];
        if starts_like(labels, prefix) && starts_like(end, suffix) {
            matching.push(&labels[..labels.len().min(depth)]);
        }
    }
    matching.dedup();
    let page = Vec::from_iter(matching.iter().skip(request.offset).take(limit));
    Ok(Json(json!({ "namespaces": page })))
}

fn starts_like(labels: &[String], pattern: &[String]) -> bool {
    let fits = |(wanted, label): (&String, &String)| wanted == ANY_LABEL || wanted == label;
    labels.len() >= pattern.len() && pattern.iter().zip(labels).all(fits)
}
