//! Imports the threads that `recorder/stop.py` has left, and goes on with them as LangGraph did.

use std::{collections::BTreeMap, error::Error, fs, sync::Arc};

use serde::Deserialize;
use stategraph::{
    Memory,
    from_langgraph::{LangGraphDb, ThreadImport},
};

use crate::{
    behaviour::{Ask, Script},
    case::{Call, Graph},
    driver::{Driver, Manner},
    names::Names,
    verdict::{Compiled, check_calls, runtime},
};

const UNKNOWN_SENDER: &str = "both its router and its own route";

/// Where a case was stopped.
#[derive(Deserialize)]
struct Stop {
    name: String,
    /// What the ids of its threads begin with.
    prefix: String,
    threads: usize,
    /// How often each node had run by then.
    runs: BTreeMap<String, u32>,
    /// The calls after it, with LangGraph's results.
    calls: Vec<Call>,
}

/// `source` is LangGraph's database, and `stops` the path of what `stop.py` has printed.
pub fn assert_imports_go_on(source: &str, stops: &str, cases: &[Compiled]) {
    let runtime = runtime().unwrap();
    let theirs = runtime.block_on(LangGraphDb::open(source)).unwrap();
    let cases = BTreeMap::from_iter(
        cases
            .iter()
            .map(|compiled| (compiled.load().unwrap().1.name.clone(), compiled)),
    );
    let mut passed = 0;
    let mut refused = 0;
    let mut failures = Vec::new();
    for line in fs::read_to_string(stops).unwrap().lines() {
        let stop: Stop = serde_json::from_str(line).unwrap();
        match runtime.block_on(go_on(cases[&stop.name], &theirs, &stop)) {
            Ok(()) => passed += 1,
            // LangGraph has not stored who sent them, which the manual lists as a limit.
            Err(reason) if reason.to_string().contains(UNKNOWN_SENDER) => refused += 1,
            Err(reason) => failures.push(format!("{}: {reason}", stop.name)),
        }
    }
    println!(
        "{passed} passed, {refused} refused, {} failed",
        failures.len()
    );
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(passed > 10 * refused, "too few cases were imported");
}

async fn go_on(
    compiled: &Compiled,
    theirs: &LangGraphDb,
    stop: &Stop,
) -> Result<(), Box<dyn Error>> {
    let (open, case) = compiled.load()?;
    let script = Script::new(case.clone());
    script.runs().clone_from(&stop.runs);
    let subject = open(Arc::new(Memory::new()), script.clone());

    let prefix = stop.prefix.clone();
    let import = subject.import(theirs, Box::new(move |id| id.id().starts_with(&prefix)));
    // Only the recorder's subgraphs have a journal.
    let report = with_nodes(import.drop_field("journal"), &case.graph)?.await?;
    if report.imported() != stop.threads {
        return Err(report.to_string().into());
    }

    let driver = Driver {
        case: &case,
        names: Names::of(&case.graph),
        script,
        subject,
        manner: Manner::Awaited,
        thread_prefix: stop.prefix.clone(),
    };
    Ok(check_calls(&driver, &stop.calls).await?)
}

/// Says what each node is called here and what it asks, at any depth.
fn with_nodes(mut import: ThreadImport, graph: &Graph) -> Result<ThreadImport, String> {
    let names = Names::of(graph);
    for node in &graph.nodes {
        import = import
            .rename_node(&node.name, names.declared(&node.name)?)
            .question::<Ask>(&node.name);
        if let Some(inner) = &node.graph {
            import = with_nodes(import, inner)?;
        }
    }
    Ok(import)
}
