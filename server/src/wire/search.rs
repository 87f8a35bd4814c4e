//! Filters, order and pages, which all searches share.

use std::cmp::Ordering;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::Value;

use super::Object;
use crate::base::{
    refusal::{ApiResult, Refusal},
    settings::MAX_PAGE,
};

pub(crate) const NEXT_PAGE: &str = "x-pagination-next";

#[derive(Deserialize)]
#[serde(default)]
pub(crate) struct Paging {
    pub(crate) limit: usize,
    pub(crate) offset: usize,
    pub(crate) sort_by: Option<String>,
    pub(crate) sort_order: Order,
    pub(crate) select: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    Asc,
    Desc,
}

impl Default for Paging {
    fn default() -> Self {
        Self {
            limit: 10,
            offset: 0,
            sort_by: None,
            sort_order: Order::Desc,
            select: Vec::new(),
        }
    }
}

pub(crate) fn check_limit(limit: usize) -> ApiResult<()> {
    if (1..=MAX_PAGE).contains(&limit) {
        return Ok(());
    }
    Err(Refusal::invalid(format!(
        "limit: expected a number from 1 to {MAX_PAGE}"
    )))
}

impl Paging {
    /// Checks the request, and returns the field to sort by. The first of `sortable` is the
    /// default.
    pub(crate) fn sort_field(&self, sortable: &[&'static str]) -> ApiResult<&'static str> {
        check_limit(self.limit)?;
        let wanted = self.sort_by.as_deref().unwrap_or(sortable[0]);
        let found = sortable.iter().copied().find(|field| *field == wanted);
        found.ok_or_else(|| Refusal::invalid(format!("sort_by: expected one of {sortable:?}")))
    }

    /// How many entries tell what the page has, and whether there is another.
    pub(crate) fn needed(&self) -> usize {
        self.offset.saturating_add(self.limit).saturating_add(1)
    }

    pub(crate) fn selects(&self, field: &str) -> bool {
        self.select.is_empty() || self.select.iter().any(|selected| selected == field)
    }

    pub(crate) fn compare(&self, one: &Value, other: &Value) -> Ordering {
        let ascending = match (one, other) {
            (Value::Number(one), Value::Number(other)) => one.as_u64().cmp(&other.as_u64()),
            (Value::Bool(one), Value::Bool(other)) => one.cmp(other),
            _ => one.as_str().cmp(&other.as_str()),
        };
        match self.sort_order {
            Order::Asc => ascending,
            Order::Desc => ascending.reverse(),
        }
    }

    /// The page among `entries`, and the offset of the next.
    pub(crate) fn cut<T>(&self, entries: Vec<T>) -> (Vec<T>, Option<usize>) {
        let next = (entries.len() >= self.needed()).then(|| self.offset + self.limit);
        (
            entries
                .into_iter()
                .skip(self.offset)
                .take(self.limit)
                .collect(),
            next,
        )
    }

    pub(crate) fn respond(&self, mut page: Vec<Value>, next: Option<usize>) -> Response {
        for entry in page.iter_mut().filter_map(Value::as_object_mut) {
            entry.retain(|field, _| self.selects(field));
        }
        let next = next.map(|offset| [(NEXT_PAGE, offset.to_string())]);
        (next, Json(page)).into_response()
    }

    /// Answers a search whose matches are all at hand.
    pub(crate) fn page_of(
        &self,
        mut all: Vec<Value>,
        sortable: &[&'static str],
    ) -> ApiResult<Response> {
        let field = self.sort_field(sortable)?;
        all.sort_by(|one, other| self.compare(&one[field], &other[field]));
        let (page, next) = self.cut(all);
        Ok(self.respond(page, next))
    }
}

/// Whether `whole` has all that `part` has, at any depth.
pub(crate) fn has_all(whole: &Object, part: &Object) -> bool {
    part.iter()
        .all(|(key, wanted)| contains(whole.get(key).unwrap_or(&Value::Null), wanted))
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => has_all(whole, part),
        (Value::Array(whole), Value::Array(part)) => part
            .iter()
            .all(|wanted| whole.iter().any(|item| contains(item, wanted))),
        _ => whole == part,
    }
}

/// The entries of a filter that only an equal value contains, so that the database can check them.
pub(crate) fn scalars(filter: &Object) -> impl Iterator<Item = (&String, &Value)> {
    let is_scalar = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    filter.iter().filter(move |(_, value)| is_scalar(value))
}
