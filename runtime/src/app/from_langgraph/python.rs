//! Python's values as LangGraph stores them, and as the plain data that serde reads.
//!
//! A value is MessagePack, in which an object is an extension that holds `[module, class,
//! argument]`. An extension is decoded only when it is needed, so the messages that a step has not
//! changed are compared as bytes and never read.

use rmpv::Value;

use super::report::{damaged, refusal};
use crate::{
    app::json::output::OVERWRITE,
    error::Error,
    limits::MAX_VALUE_DEPTH,
    util::codec::{self, Tree},
};

const DELTA_SNAPSHOT: i8 = 7;

/// Reads a column of values. `kind` is the column `type` beside it.
pub(super) fn decode(kind: &str, bytes: &[u8]) -> Result<Value, Error> {
    match kind {
        "msgpack" => parse(bytes),
        "null" => Ok(Value::Nil),
        "bytes" | "bytearray" => Ok(Value::Binary(bytes.into())),
        "pickle" => Err(refusal(
            "it is pickled, which only Python can read; have LangGraph store it again without \
             `pickle_fallback`",
        )),
        "json" => Err(older_data()),
        _ if kind.contains('+') => Err(refusal(format!(
            "it is encrypted ({kind:?}); have LangGraph copy it to a database without encryption"
        ))),
        _ => Err(refusal(format!(
            "it was stored by an unknown serializer ({kind:?}); have LangGraph copy it with its \
             own"
        ))),
    }
}

pub(super) fn older_data() -> Error {
    refusal(
        "it has a checkpoint in the older format of LangGraph before 0.5; in today's LangGraph, \
         write its state to a new thread, and import that",
    )
}

fn parse(mut bytes: &[u8]) -> Result<Value, Error> {
    // The library counts two levels for each of ours.
    let value = rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * MAX_VALUE_DEPTH);
    let value = value.map_err(damaged)?;
    if !bytes.is_empty() {
        return Err(damaged("a value has bytes after its end"));
    }
    Ok(value)
}

/// The value that a `DeltaChannel` has stored now and then, or else `value` itself.
pub(super) fn without_snapshot(value: Value) -> Result<Value, Error> {
    match value {
        Value::Ext(DELTA_SNAPSHOT, bytes) => parse(&bytes),
        value => Ok(value),
    }
}

pub(super) fn from_json(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => value.into(),
        Json::Number(number) => {
            let whole = number.as_i64().map(Value::from);
            let whole = whole.or(number.as_u64().map(Value::from));
            whole.unwrap_or_else(|| number.as_f64().unwrap_or(f64::NAN).into())
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect(),
        Json::Object(entries) => {
            let entry = |(key, value): (String, Json)| (key.into(), from_json(value));
            Value::Map(entries.into_iter().map(entry).collect())
        }
    }
}

pub(super) fn tree_of(value: &impl serde::Serialize) -> Result<Tree, Error> {
    codec::decode("a value", &codec::encode_unchecked("a value", value)?)
}

/// The value as plain data. An `Overwrite` becomes a map with the one key [`OVERWRITE`].
pub(super) fn plain(value: &Value) -> Result<Tree, Error> {
    plain_within(value, MAX_VALUE_DEPTH)
}

fn plain_within(value: &Value, depth: usize) -> Result<Tree, Error> {
    let too_deep = || refusal(format!("a value is nested over {MAX_VALUE_DEPTH} deep"));
    let depth = depth.checked_sub(1).ok_or_else(too_deep)?;
    Ok(match value {
        Value::Nil => Tree::Null,
        Value::Boolean(value) => Tree::Bool(*value),
        Value::Integer(number) => {
            let signed = number.as_i64().map(i128::from);
            Tree::Int(signed.or(number.as_u64().map(i128::from)).unwrap_or(0))
        }
        Value::F32(number) => Tree::F64((*number).into()),
        Value::F64(number) => Tree::F64(*number),
        Value::String(text) => {
            let text = text
                .as_str()
                .ok_or_else(|| damaged("a text is not UTF-8"))?;
            Tree::Text(text.into())
        }
        Value::Binary(bytes) => {
            Tree::List(bytes.iter().map(|&byte| Tree::Int(byte.into())).collect())
        }
        Value::Array(items) => {
            let items = items.iter().map(|item| plain_within(item, depth));
            Tree::List(items.collect::<Result<_, _>>()?)
        }
        Value::Map(entries) => {
            let entry = |(key, value): &(Value, Value)| {
                Ok((plain_within(key, depth)?, plain_within(value, depth)?))
            };
            Tree::Map(entries.iter().map(entry).collect::<Result<_, Error>>()?)
        }
        Value::Ext(code, bytes) => extension(*code, bytes, depth)?,
    })
}

fn extension(code: i8, bytes: &[u8], depth: usize) -> Result<Tree, Error> {
    match code {
        0..=5 => {}
        6 => return Err(refusal("it holds a numpy array; store that as a list")),
        DELTA_SNAPSHOT => return plain_within(&parse(bytes)?, depth),
        _ => {
            return Err(refusal(format!(
                "it holds a value of the unknown kind {code}"
            )));
        }
    }
    let object = parse(bytes)?;
    let (Some(module), Some(class), Some(argument)) = (
        object[0].as_str(),
        object[1].as_str(),
        object.as_array().and_then(|parts| parts.get(2)),
    ) else {
        return Err(damaged("an object lacks its class"));
    };
    let argument = plain_within(argument, depth)?;
    let package = module.split('.').next().unwrap_or_default();
    usual_form(package, class, argument)
        .ok_or_else(|| damaged(format_args!("a {class:?} is malformed")))
}

/// The form in which Rust's usual types read an object of Python's standard library. Any other
/// object is its argument: a map of fields, or an enum's value.
fn usual_form(package: &str, class: &str, argument: Tree) -> Option<Tree> {
    let text = |name: &str| Tree::Text(name.into());
    Some(match (package, class, argument) {
        ("builtins", "set" | "frozenset", Tree::List(mut items)) => {
            // Python's order differs from process to process.
            items.sort_by_cached_key(|item| (whole(item), format!("{item:?}")));
            Tree::List(items)
        }
        ("uuid", "UUID", Tree::Text(hex)) => Tree::Text(hyphenated(&hex)?),
        ("datetime", "date", parts) => {
            let [year, month, day] = wholes(&parts)?;
            Tree::Text(format!("{year:04}-{month:02}-{day:02}"))
        }
        ("datetime", "time", time) if time.get("tzinfo") == Some(&Tree::Null) => {
            let part = |name| whole(time.get(name)?);
            let (hour, minute) = (part("hour")?, part("minute")?);
            let (second, micros) = (part("second")?, part("microsecond")?);
            Tree::Text(format!("{hour:02}:{minute:02}:{second:02}.{micros:06}"))
        }
        ("datetime", "timedelta", parts) => {
            let [days, seconds, micros] = wholes(&parts)?;
            let secs = i64::try_from(days * 86_400 + seconds).ok()?;
            let nanos = u32::try_from(micros * 1_000).ok()?;
            Tree::Map(vec![
                (text("secs"), Tree::Int(secs.into())),
                (text("nanos"), Tree::Int(nanos.into())),
            ])
        }
        ("pathlib", _, Tree::List(parts)) => {
            let parts = parts.iter().map(Tree::as_text);
            text(parts.collect::<Option<std::path::PathBuf>>()?.to_str()?)
        }
        ("langgraph", "Overwrite", fields) => {
            Tree::Map(vec![(text(OVERWRITE), fields.get("value")?.clone())])
        }
        (.., argument) => argument,
    })
}

/// 32 hexadecimal digits in the form of a UUID.
pub(super) fn hyphenated(hex: &str) -> Option<String> {
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| hex.get(digits));
    let groups = groups.into_iter().collect::<Option<Vec<_>>>()?;
    (hex.len() == 32).then(|| groups.join("-"))
}

fn whole(tree: &Tree) -> Option<i128> {
    match tree {
        Tree::Int(number) => Some(*number),
        _ => None,
    }
}

fn wholes(parts: &Tree) -> Option<[i128; 3]> {
    match parts {
        Tree::List(parts) => parts
            .iter()
            .map(whole)
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok(),
        _ => None,
    }
}
