//! Runs each cell in a process of its own, round after round, so that a noisy minute hits all
//! runners alike.

use std::{
    collections::BTreeMap,
    env,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{
    measure::{Figures, median},
    plan::{self, FLOOR, OURS, PLAN, PYTHON},
};

/// One figure from each round, by work, figure and runner.
#[derive(Default)]
pub struct Results(BTreeMap<(&'static str, String), BTreeMap<&'static str, Vec<f64>>>);

impl Results {
    pub fn figures_of(&self, work: &str) -> impl Iterator<Item = &str> {
        self.0
            .keys()
            .filter(move |key| key.0 == work)
            .map(|key| key.1.as_str())
    }

    pub fn samples(&self, work: &'static str, figure: &str, runner: &str) -> Option<&[f64]> {
        Some(self.0.get(&(work, figure.to_owned()))?.get(runner)?)
    }

    pub fn median(&self, work: &'static str, figure: &str, runner: &str) -> Option<f64> {
        self.samples(work, figure, runner)
            .map(|samples| median(samples.to_vec()))
    }
}

/// Runs the work with these names, or all of it.
pub fn run(wanted: &[&str]) -> Result<Results> {
    let rows = match wanted {
        [] => PLAN.iter().collect(),
        names => names
            .iter()
            .map(|name| plan::find(name))
            .collect::<Result<Vec<_>>>()?,
    };
    let mut results = Results::default();
    for round in 0..rows.iter().map(|row| row.rounds).max().unwrap_or(0) {
        for row in rows.iter().filter(|row| round < row.rounds) {
            for &runner in row
                .runners
                .iter()
                .filter(|runner| cfg!(feature = "peers") || [OURS, FLOOR].contains(runner))
            {
                let figures =
                    cell(row.name, runner).with_context(|| format!("{} on {runner}", row.name))?;
                eprintln!("round {}, {}, {runner}: {figures:.3?}", round + 1, row.name);
                for (name, figure) in figures {
                    results
                        .0
                        .entry((row.name, name))
                        .or_default()
                        .entry(runner)
                        .or_default()
                        .push(figure);
                }
            }
        }
    }
    Ok(results)
}

pub fn cell(work: &str, runner: &str) -> Result<Figures> {
    let mut command = Command::new(if runner == PYTHON {
        "python3".into()
    } else {
        env::current_exe()?
    });
    match runner {
        PYTHON => command.args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/python/cells.py"),
            work,
        ]),
        _ => command.args(["cell", work, runner]),
    };
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}
