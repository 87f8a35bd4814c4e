//! Old tool results are left out of requests.

use stategraph::{
    agent::{ClearToolResults, Estimate, TokenCounter},
    prelude::*,
};

use super::rig::*;

/// Returns so many tokens.
#[tool]
async fn read(tokens: usize) -> String {
    "word".repeat(tokens)
}

/// The messages of each request, and those of the final state.
async fn run(clear: ClearToolResults, script: Vec<Message>) -> (Vec<Vec<Message>>, Vec<Message>) {
    let model = ScriptedModel::new().replies(script).reply("done");
    let agent = builder(&model, tools![mail, read]).middleware(clear);
    let (thread, _) = thread(agent.build().unwrap());
    let chat = thread.invoke(say("go")).await.unwrap().done().unwrap();
    let requests = model.requests();
    let requests = requests.iter().map(|request| request.messages().to_vec());
    (requests.collect(), chat.messages.clone())
}

fn results(messages: &[Message]) -> Vec<String> {
    let results = messages.iter().filter(|each| each.role() == Role::Tool);
    results.map(|result| result.text().into_owned()).collect()
}

#[tokio::test]
async fn older_results_are_cleared_from_the_trigger_on_and_the_state_stays_whole() {
    let clear = ClearToolResults::at(Size::Messages(11))
        .keep(1)
        .except(["mail"])
        .placeholder("gone");
    let mut script = vec![calls(&[("read", r#"{"tokens":1}"#)]); 5];
    script[0] = mail_to("a");
    let (requests, stored) = run(clear, script).await;
    assert_eq!(requests[4], stored[..9]);
    assert_eq!(
        results(&requests[5]),
        ["sent to a", "gone", "gone", "gone", "word"]
    );
    assert_eq!(
        results(&stored),
        ["sent to a", "word", "word", "word", "word"]
    );
}

#[tokio::test]
async fn on_random_runs_requests_stay_small_and_their_start_seldom_changes() {
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut reply = || {
            let arguments = format!(r#"{{"tokens":{}}}"#, rng.usize(50..150));
            calls(&vec![("read", arguments.as_str()); rng.usize(1..4)])
        };
        let script = (0..40).map(|_| reply()).collect();
        let clear = ClearToolResults::at(Size::Tokens(3000)).keep(seed as usize % 4);
        let (requests, stored) = run(clear, script).await;
        let mut changes = 0;
        for pair in requests.windows(2) {
            let (before, request) = (&pair[0], &pair[1]);
            assert_sound(request);
            let size: u64 = request
                .iter()
                .map(|each| Estimate::default().count(each))
                .sum();
            assert!(size < 4500, "seed {seed}: {size}");
            assert_eq!(request[before.len()..], stored[before.len()..request.len()]);
            for (at, old) in before.iter().enumerate() {
                assert!(
                    *old == stored[at] || *old == request[at],
                    "a result came back"
                );
            }
            changes += usize::from(!request.starts_with(before));
        }
        assert!((1..=8).contains(&changes), "seed {seed}: {changes}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let clear = || ClearToolResults::at(Size::Tokens(10));
    for (clear, advice) in [
        (clear().except(["mial"]), "there is no tool `mial`"),
        (clear().placeholder(""), "the placeholder is empty"),
        (ClearToolResults::at(Size::Fraction(0.5)), "input window"),
    ] {
        let agent = builder(&ScriptedModel::new(), tools![mail]).middleware(clear);
        let error = agent.build().unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
}
