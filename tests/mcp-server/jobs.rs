//! Calls that run until a test ends them, and report progress when it says so. Only over stdio.
//!
//! `job.run`, `job.report` and `job.finish` each take the `name` of a job.

use std::{
    collections::BTreeMap,
    sync::{Condvar, Mutex},
};

use serde_json::{Value, json};

/// The progress token of each job that runs, and how many reports it has had.
static JOBS: Mutex<BTreeMap<String, (Value, u32)>> = Mutex::new(BTreeMap::new());
static CHANGED: Condvar = Condvar::new();

pub fn call(params: &Value) -> Value {
    let name = params["arguments"]["name"].as_str().unwrap();
    let mut jobs = JOBS.lock().unwrap();
    if params["name"] == "job.run" {
        jobs.insert(name.into(), (params["_meta"]["progressToken"].clone(), 0));
        CHANGED.notify_all();
        drop(CHANGED.wait_while(jobs, |jobs| jobs.contains_key(name)));
        return json!({"content": [{"type": "text", "text": "finished"}]});
    }
    jobs = CHANGED
        .wait_while(jobs, |jobs| !jobs.contains_key(name))
        .unwrap();
    if params["name"] == "job.finish" {
        jobs.remove(name);
        CHANGED.notify_all();
    } else {
        let (token, reports) = jobs.get_mut(name).unwrap();
        *reports += 1;
        let params = json!({"progressToken": token, "progress": reports});
        let report =
            json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
        println!("{report}");
    }
    json!({"content": []})
}
