//! The protocol's shapes. Nothing here reads or writes the database.

pub(crate) mod checkpoint;
pub(crate) mod config;
pub(crate) mod interrupt;
pub(crate) mod mode;
pub(crate) mod run;
pub(crate) mod run_request;
pub(crate) mod search;
pub(crate) mod state;
pub(crate) mod title;

use std::time::{Duration, SystemTime};

use jiff::{Timestamp, tz::Offset};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::base::refusal::{ApiResult, Refusal};

pub(crate) type Object = Map<String, Value>;

/// Keys of metadata that start so are ours. Clients neither set nor see them.
const OWN_PREFIX: &str = "stategraph.";

/// Reads a request's fields. One that is null counts as absent.
pub(crate) fn read<T: DeserializeOwned>(json: Value) -> ApiResult<T> {
    let Value::Object(mut fields) = json else {
        return Err(Refusal::invalid("expected a JSON object"));
    };
    fields.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|cause| Refusal::invalid(cause.to_string()))
}

pub(crate) fn time(time: SystemTime) -> String {
    timestamp(Timestamp::try_from(time).unwrap_or(Timestamp::MAX))
}

/// A time with an offset and a fixed width, so that it also sorts as text.
pub(crate) fn timestamp(time: Timestamp) -> String {
    format!("{:.6}", time.display_with_offset(Offset::UTC))
}

pub(crate) fn minutes(field: &str, minutes: f64) -> ApiResult<Duration> {
    const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
    let time = Duration::try_from_secs_f64(minutes * 60.0).ok();
    time.filter(|time| !time.is_zero() && *time <= CENTURY)
        .ok_or_else(|| {
            Refusal::invalid(format!(
                "{field}: expected a positive number of minutes, up to 100 years"
            ))
        })
}

pub(crate) fn check_metadata(metadata: &Object) -> ApiResult<()> {
    match metadata.keys().find(|key| key.starts_with(OWN_PREFIX)) {
        Some(key) => Err(Refusal::invalid(format!(
            "metadata: the key {key:?} is the server's own"
        ))),
        None => Ok(()),
    }
}

pub(crate) fn shown_metadata(mut metadata: Object) -> Object {
    metadata.retain(|key, _| !key.starts_with(OWN_PREFIX));
    metadata
}

/// What to do if something with the given id exists already.
#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum IfExists {
    #[default]
    Raise,
    DoNothing,
}
