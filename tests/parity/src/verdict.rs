//! Runs a case on each backend, streamed and awaited, and compares every call with its record.

use std::{
    collections::BTreeSet,
    env,
    error::Error,
    hash::{BuildHasher, RandomState},
    io, panic,
    sync::Arc,
};

use serde_json::Value;
use stategraph::{Database, Memory, Sqlite};
use tokio::runtime::Runtime;

use crate::{
    behaviour::Script,
    case::{Call, Case},
    driver::{Driver, Manner},
    names::Names,
    subject::{Store, Subject},
};

const MANNERS: [Manner; 2] = [Manner::Streamed, Manner::Awaited];

type Open = fn(Store, Script) -> Box<dyn Subject>;

/// A line of a case file, and the graph that the build script made of it.
pub struct Compiled {
    pub title: &'static str,
    pub json: &'static str,
    /// Makes the app, or says why the case has none.
    pub open: Result<Open, &'static str>,
}

impl Compiled {
    pub(crate) fn load(&self) -> Result<(Open, Arc<Case>), Box<dyn Error>> {
        Ok((self.open?, Arc::new(serde_json::from_str(self.json)?)))
    }

    /// Runs it on memory and SQLite, and fails with the first difference from the record.
    pub fn run(&self) -> Result<(), Box<dyn Error>> {
        let (open, case) = self.load()?;
        let runtime = runtime()?;
        let run = panic::AssertUnwindSafe(|| runtime.block_on(run_without_servers(&case, open)));
        panic::catch_unwind(run).unwrap_or_else(|_| Err("it panicked".into()))
    }

    pub fn assert_passes(&self) {
        if let Err(reason) = self.run() {
            panic!("{}: {reason}", self.title);
        }
    }
}

/// Runs the cases on the database whose URL is in the environment's `variable`, in tables of their
/// own.
pub fn assert_pass_on_server<'a>(variable: &str, cases: impl Iterator<Item = &'a Compiled>) {
    let url = env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run this under `.ci/with-servers`"));
    let prefix = format!("parity_{:016x}", RandomState::new().hash_one(()));
    let runtime = runtime().unwrap();
    let database: Store = Arc::new(
        runtime
            .block_on(Database::options().prefix(prefix).open(&url))
            .unwrap(),
    );

    let mut passed = 0;
    for compiled in cases {
        let (open, case) = compiled.load().unwrap();
        for manner in MANNERS {
            let run = run_calls(
                &case,
                open,
                database.clone(),
                manner,
                format!("{}, {manner:?}: ", compiled.title),
            );
            runtime
                .block_on(run)
                .unwrap_or_else(|reason| panic!("{}: {reason}", compiled.title));
        }
        passed += 1;
    }
    assert!(passed > 0, "there is no case");
    println!("{passed} passed");
}

pub(crate) fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
}

async fn run_without_servers(case: &Arc<Case>, open: Open) -> Result<(), Box<dyn Error>> {
    for manner in MANNERS {
        let folder = tempfile::tempdir()?;
        let sqlite = Sqlite::options()
            .full_sync(false)
            .open(folder.path().join("case.db"))
            .await?;
        for (backend, store) in [
            ("memory", Arc::new(Memory::new()) as Store),
            ("SQLite", Arc::new(sqlite)),
        ] {
            let verdict = run_calls(case, open, store, manner, String::new()).await;
            verdict.map_err(|reason| format!("on {backend}, {reason}"))?;
        }
    }
    Ok(())
}

async fn run_calls(
    case: &Arc<Case>,
    open: Open,
    store: Store,
    manner: Manner,
    thread_prefix: String,
) -> Result<(), String> {
    let script = Script::new(case.clone());
    let subject = open(store, script.clone());
    let driver = Driver {
        case,
        names: Names::of(&case.graph),
        script,
        subject,
        manner,
        thread_prefix,
    };
    check_calls(&driver, &case.calls).await
}

pub(crate) async fn check_calls(driver: &Driver<'_>, calls: &[Call]) -> Result<(), String> {
    let manner = driver.manner;
    for (index, call) in calls.iter().enumerate() {
        let verdict = driver
            .observe(call)
            .await
            .and_then(|seen| Ok(compare(&call.expected, &seen, manner)?));
        verdict.map_err(|reason| format!("calls[{index}], {manner:?}: {reason}"))?;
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
    let steps = result
        .get_mut("updates")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    steps
        .filter_map(Value::as_array_mut)
        .for_each(|step| step.sort_by_cached_key(Value::to_string));
    result
}

/// One paragraph for each of the smallest parts that differ.
fn differences(path: &str, expected: &Value, observed: &Value) -> String {
    match (expected, observed) {
        _ if expected == observed => String::new(),
        (Value::Object(left), Value::Object(right)) => {
            let keys: BTreeSet<_> = left.keys().chain(right.keys()).collect();
            keys.into_iter()
                .map(|key| differences(&format!("{path}.{key}"), &expected[key], &observed[key]))
                .collect()
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            let pairs = left.iter().zip(right).enumerate();
            pairs
                .map(|(index, (left, right))| differences(&format!("{path}[{index}]"), left, right))
                .collect()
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
        let recorded = json!({ "next": ["a", "b"], "updates": [[{ "node": "a" }, { "node": "b" }], [{ "node": "c" }]] });
        let with = |key: &str, value: Value| {
            let mut observed = recorded.clone();
            observed[key] = value;
            compare(&recorded, &observed, Manner::Streamed)
        };
        assert_eq!(
            with(
                "updates",
                json!([[{ "node": "b" }, { "node": "a" }], [{ "node": "c" }]])
            ),
            Ok(())
        );
        assert!(
            with(
                "updates",
                json!([[{ "node": "c" }], [{ "node": "a" }, { "node": "b" }]])
            )
            .is_err()
        );
        assert!(
            with(
                "updates",
                json!([[{ "node": "a" }, { "node": "b" }, { "node": "c" }]])
            )
            .is_err()
        );
        assert!(with("next", json!(["a"])).unwrap_err().contains(".next"));
        assert!(with("error", json!("node")).unwrap_err().contains(".error"));
        assert!(compare(&recorded, &json!({ "next": ["a", "b"] }), Manner::Streamed).is_err());
    }
}
