//! Runs a case on each backend, streamed and awaited, and compares every call with its record.

use std::{collections::BTreeSet, error::Error, panic, sync::Arc};

use serde_json::Value;
use stategraph::{Memory, Sqlite};

use crate::{
    behaviour::Script,
    case::Case,
    driver::{Driver, Manner},
    names::Names,
    subject::{Store, Subject},
};

type Open = fn(Store, Script) -> Box<dyn Subject>;

/// A line of a case file, and the graph that the build script made of it.
pub struct Compiled {
    pub title: &'static str,
    pub json: &'static str,
    /// Makes the app, or says why the case has none.
    pub open: Result<Open, &'static str>,
}

impl Compiled {
    /// Fails with the first difference from the record.
    pub fn run(&self) -> Result<(), Box<dyn Error>> {
        let (open, case) = (self.open?, Arc::new(serde_json::from_str::<Case>(self.json)?));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let run = panic::AssertUnwindSafe(|| runtime.block_on(run_everywhere(&case, open)));
        panic::catch_unwind(run).unwrap_or_else(|_| Err("it panicked".into()))
    }

    pub fn assert_passes(&self) {
        if let Err(reason) = self.run() {
            panic!("{}: {reason}", self.title);
        }
    }
}

async fn run_everywhere(case: &Arc<Case>, open: Open) -> Result<(), Box<dyn Error>> {
    for manner in [Manner::Streamed, Manner::Awaited] {
        let folder = tempfile::tempdir()?;
        let sqlite = Sqlite::options().full_sync(false).open(folder.path().join("case.db")).await?;
        for (backend, store) in [("memory", Arc::new(Memory::new()) as Store), ("SQLite", Arc::new(sqlite))] {
            let script = Script::new(case.clone());
            let subject = open(store, script.clone());
            let driver = Driver { case, names: Names::of(&case.graph), script, subject, manner };
            for (index, call) in case.calls.iter().enumerate() {
                let verdict = driver.observe(call).await.and_then(|seen| Ok(compare(&call.expected, &seen, manner)?));
                verdict.map_err(|reason| format!("calls[{index}] on {backend}, {manner:?}: {reason}"))?;
            }
        }
    }
    Ok(())
}

fn compare(expected: &Value, observed: &Value, manner: Manner) -> Result<(), String> {
    let mut expected = with_sorted_steps(expected);
    if let (Manner::Awaited, Some(fields)) = (manner, expected.as_object_mut()) {
        fields.remove("updates");
    }
    match differences("", &expected, &with_sorted_steps(observed)) {
        differences if differences.is_empty() => Ok(()),
        differences => Err(format!("it differs from the record{differences}")),
    }
}

/// The updates of a step are a multiset.
fn with_sorted_steps(result: &Value) -> Value {
    let mut result = result.clone();
    // Whether or not serde_json keeps the order of keys, equal entries must print alike.
    result.sort_all_objects();
    let steps = result.get_mut("updates").and_then(Value::as_array_mut).into_iter().flatten();
    steps.filter_map(Value::as_array_mut).for_each(|step| step.sort_by_cached_key(Value::to_string));
    result
}

/// One paragraph for each of the smallest parts that differ.
fn differences(path: &str, expected: &Value, observed: &Value) -> String {
    match (expected, observed) {
        _ if expected == observed => String::new(),
        (Value::Object(left), Value::Object(right)) => {
            let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            keys.into_iter().map(|key| differences(&format!("{path}.{key}"), &expected[key], &observed[key])).collect()
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            let pairs = left.iter().zip(right).enumerate();
            pairs.map(|(index, (left, right))| differences(&format!("{path}[{index}]"), left, right)).collect()
        }
        _ => format!("\n  {path}\n    expected {expected}\n    observed {observed}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_order_within_a_step_is_free() {
        let recorded =
            json!({ "next": ["a", "b"], "updates": [[{ "node": "a" }, { "node": "b" }], [{ "node": "c" }]] });
        let with = |key: &str, value: Value| {
            let mut observed = recorded.clone();
            observed[key] = value;
            compare(&recorded, &observed, Manner::Streamed)
        };
        assert_eq!(with("updates", json!([[{ "node": "b" }, { "node": "a" }], [{ "node": "c" }]])), Ok(()));
        assert!(with("updates", json!([[{ "node": "c" }], [{ "node": "a" }, { "node": "b" }]])).is_err());
        assert!(with("updates", json!([[{ "node": "a" }, { "node": "b" }, { "node": "c" }]])).is_err());
        assert!(with("next", json!(["a"])).unwrap_err().contains(".next"));
        assert!(with("error", json!("node")).unwrap_err().contains(".error"));
        assert!(compare(&recorded, &json!({ "next": ["a", "b"] }), Manner::Streamed).is_err());
    }
}
