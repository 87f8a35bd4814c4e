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
    if failed == 0 && !CASES.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// The drivers' features come from the rest of the workspace, so that this package alone builds
/// without them.
#[cfg(test)]
mod named_cases {
    macro_rules! on_servers {
        ($($server:ident: $variable:literal,)*) => {$(
            #[test]
            #[ignore = "needs a server"]
            fn $server() {
                let named = super::CASES.iter().filter(|case| case.title.contains("(named.jsonl:"));
                stategraph_parity::assert_pass_on_server($variable, named);
            }
        )*};
    }

    on_servers! {
        postgres: "STATEGRAPH_POSTGRES_URL",
        mysql: "STATEGRAPH_MYSQL_URL",
        redis: "STATEGRAPH_REDIS_URL",
        mongodb: "STATEGRAPH_MONGODB_URL",
    }
}

#[test]
#[ignore = "needs LangGraph; `.ci/from-langgraph` runs it"]
fn threads_written_by_langgraph_go_on_here() {
    let given = |variable| std::env::var(variable).expect("`.ci/from-langgraph` sets this");
    let source = given("PARITY_LANGGRAPH_DB");
    stategraph_parity::assert_imports_go_on(&source, &given("PARITY_STOPS"), CASES);
}
