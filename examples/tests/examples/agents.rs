//! The agent examples that take no input.

use crate::process::run;

const REACT: &str = env!("CARGO_BIN_EXE_react");

fn scripted(binary: &str) -> Vec<String> {
    let ended = run(binary, tempfile::tempdir().unwrap().path(), &[], b"");
    assert!(
        ended.err.contains("using a scripted model"),
        "{}",
        ended.err
    );
    ended.printed().lines().map(String::from).collect()
}

#[test]
fn react_calls_two_tools_in_turn() {
    let expected = [
        "user: How warm is Lisbon, in Fahrenheit?",
        r#"assistant: temperature({"city":"Lisbon"})"#,
        "tool (temperature): 20.0",
        r#"assistant: to_fahrenheit({"celsius":20.0})"#,
        "tool (to_fahrenheit): 68.0",
        "assistant: It is 68.0 degrees Fahrenheit.",
    ];
    assert_eq!(scripted(REACT), expected);
}

#[test]
fn plan_and_execute_plans_again_after_each_finding() {
    let expected = [
        "found: The Danube rises in Germany.",
        "found: The capital of Germany is Berlin.",
        "answer: Berlin.",
    ];
    assert_eq!(scripted(env!("CARGO_BIN_EXE_plan_and_execute")), expected);
}

#[test]
fn reflection_stops_when_the_critic_is_content() {
    let expected = [
        "user: Why are there tides?",
        "assistant: The sea is pulled.",
        "user (critic): Say what pulls.",
        "assistant: The moon pulls the sea.",
    ];
    assert_eq!(scripted(env!("CARGO_BIN_EXE_reflection")), expected);
}

#[test]
fn handoff_passes_the_conversation_and_remembers_who_has_it() {
    let expected = [
        "user: Are there hotels in Porto?",
        "assistant (trains): to_hotels({})",
        "tool (to_hotels): The conversation was handed over.",
        "assistant (hotels): Yes, I know such hotels.",
        "user: Are they cheap?",
        "assistant (hotels): Yes, I know such hotels.",
        "user: And trains?",
        "assistant (hotels): to_trains({})",
        "tool (to_trains): The conversation was handed over.",
        "assistant (trains): Yes, I know such trains.",
    ];
    assert_eq!(scripted(env!("CARGO_BIN_EXE_handoff")), expected);
}

#[test]
fn agent_memory_shows_each_kind() {
    let expected = [
        "state: I found John Smith.",
        r#"state: "Spell Bob" leaves the name "" after 2 requests"#,
        r#"state: "Call me Bob" leaves the name "Bob" after 2 requests"#,
        "thread-001: You are Bob.",
        "thread-002: You have not told me.",
        r#"store: "call_1 saved a drink on thread-001""#,
        "store: user_123 on thread-002: I found tea.",
        "store: user_456 on thread-003: I found nothing.",
        "summaries: 1 among 22 messages: You are Bob.",
        r#"now: 2 messages of user_123, next [], {"channel":"web"}"#,
        "step 2: 2 messages, next []",
        "step 1: 1 messages, next [Model]",
        "step 0: 1 messages, next [BeforeModel]",
        "step -1: 0 messages, next []",
        "task greet: finished",
        "task look_up: node `look_up`: the directory is down",
        r#"pending write of greet: {"user_name":"Bob"}"#,
    ];
    assert_eq!(scripted(env!("CARGO_BIN_EXE_agent_memory")), expected);
}
