//! The compiled cases: one test each, and a program that runs them all.

use std::process::ExitCode;

use stategraph_parity::Compiled;

include!(concat!(env!("OUT_DIR"), "/cases.rs"));

fn main() -> ExitCode {
    let mut failed = 0;
    for case in CASES {
        if let Err(reason) = case.run() {
            println!("FAILED {}: {reason}\n", case.title);
            failed += 1;
        }
    }
    println!("{} passed, {failed} failed", CASES.len() - failed);
    if failed == 0 && !CASES.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
