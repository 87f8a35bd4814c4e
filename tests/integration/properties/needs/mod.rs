//! What the check of needs accepts is never found unset, and it refuses little that is safe.
//!
//! The macro's equations and the runtime's solver are the real ones. Each graph is asked about every
//! need that it could have, and then runs with all those that were accepted.

mod every_run;
mod marked_graph;
mod verdicts;

use std::collections::BTreeSet;

use stategraph::prelude::*;

use self::{
    every_run::can_be_unset,
    marked_graph::{FIELDS, MarkedGraph, Reader, Watch},
    verdicts::verdicts,
};
use super::{
    analysis::{Fault, faults},
    rig::STEP_LIMIT,
};

const GRAPHS: u64 = 4000;

/// Runs of each graph, which differ in their routes, failures and numbers of items.
const RUNS: u64 = 6;

#[tokio::test]
async fn no_run_finds_an_accepted_need_unset() {
    let mut met = 0;
    let mut rightly_refused = 0;
    for seed in 0..GRAPHS {
        let graph = MarkedGraph::new(seed);
        let mut seen = BTreeSet::new();
        for run in 0..RUNS {
            let watch = Watch::new(seed * RUNS + run);
            let call = graph.invoke(graph.input()).context(watch.clone());
            match call.recursion_limit(STEP_LIMIT).await {
                Ok(marks) => watch.look(Reader::End, &marks),
                Err(error) => assert!(
                    matches!(error.kind(), ErrorKind::RecursionLimit | ErrorKind::Node),
                    "seed {seed}: {error:?}"
                ),
            }
            seen.extend(watch.seen());
        }
        for field in 0..FIELDS {
            for (reader, refusal) in verdicts(&graph, field) {
                let was_unset = seen.contains(&(reader, field, false));
                if refusal.is_some() {
                    rightly_refused += usize::from(was_unset);
                    continue;
                }
                assert!(
                    !was_unset,
                    "seed {seed}: {reader:?} found field {field} unset in {graph:?}"
                );
                met += usize::from(!graph.is_input(field) && seen.contains(&(reader, field, true)));
            }
        }
    }
    // Otherwise the graphs are too tame, or the check is sound only by refusing everything.
    assert!(
        met > 40_000 && rightly_refused > 40_000,
        "{met} needs were met, and {rightly_refused} rightly refused"
    );
}

/// Holds the check against a search of all possible runs. `--nocapture` shows the figures.
#[test]
fn few_safe_needs_are_refused() {
    let mut safe = 0;
    let mut refused = 0;
    let mut graphs = 0;
    let mut graphs_with_refusal = 0;
    for seed in 0..GRAPHS {
        let graph = MarkedGraph::new(seed);
        // The shapes leave out their edges to `END`. Any other fault is an error of its own.
        let is_fault = |fault: &Fault| !matches!(fault, Fault::NoWayOut { .. });
        let is_counted = !faults(graph.shape()).iter().any(is_fault);
        let refused_before = refused;
        for field in (0..FIELDS).filter(|&field| !graph.is_input(field)) {
            let unset = can_be_unset(&graph, field);
            for (reader, refusal) in verdicts(&graph, field) {
                match (unset.contains(&reader), refusal) {
                    (true, None) => panic!("seed {seed}: {reader:?} lacks {field} in {graph:?}"),
                    (true, Some(text)) => assert!(
                        text.contains(" on the path START"),
                        "seed {seed}: {text}\nfor {graph:?}"
                    ),
                    (false, refusal) if is_counted => {
                        safe += 1;
                        refused += usize::from(refusal.is_some());
                    }
                    (false, _) => {}
                }
            }
        }
        graphs += usize::from(is_counted);
        graphs_with_refusal += usize::from(refused > refused_before);
    }
    println!(
        "{refused} of {safe} safe needs were refused, in {graphs_with_refusal} of {graphs} graphs"
    );
    assert!(
        safe > 25_000 && refused * 100 < safe * 3,
        "{refused} of {safe}"
    );
}
