//! The examples that take no input, and what each must print.

use crate::process::run;

macro_rules! prints {
    ($($binary:ident: $expected:expr;)*) => {$(
        #[test]
        fn $binary() {
            let folder = tempfile::tempdir().unwrap();
            let printed = run(env!(concat!("CARGO_BIN_EXE_", stringify!($binary))), folder.path(), &[], b"").printed();
            assert_eq!(printed.lines().collect::<Vec<_>>(), $expected);
        }
    )*};
}

const ONE_GUEST: [&str; 6] = [
    "guest: Good evening",
    "desk:  Good evening, and welcome.",
    "guest: I am Noor",
    "desk:  Your room is ready, Noor.",
    "guest: When is breakfast?",
    "desk:  Let me find out.",
];

prints! {
    counter: [
        "counting 1",
        "counting 2",
        "counting 3",
        "counting 4",
        "counting 5",
        "Tally { count: 5 }",
    ];
    history_by_hand: ONE_GUEST;
    remembered_history: ONE_GUEST;
    two_users: [
        "-- room 12",
        "guest: Good evening",
        "desk:  Good evening, and welcome.",
        "guest: I am Noor",
        "desk:  Your room is ready, Noor.",
        "-- room 30",
        "guest: Any post?",
        "desk:  Let me find out.",
        "guest: I am Teo",
        "desk:  Your room is ready, Teo.",
    ];
    messages: [
        "-- appended",
        "user: helo",
        "assistant: You said \"helo\".",
        "user: Nice day",
        "assistant: You said \"Nice day\".",
        "-- replaced",
        "user: hello",
        "assistant: You said \"helo\".",
        "user: Nice day",
        "assistant: You said \"Nice day\".",
        "-- removed",
        "assistant: You said \"helo\".",
        "user: Nice day",
        "assistant: You said \"Nice day\".",
    ];
    tool_loop: [
        "user: Count one two three",
        "tool: 3 words",
        "assistant: That gives: 3 words",
        "user: Reverse drawer",
        "tool: reward",
        "assistant: That gives: reward",
        "user: Sing",
        "assistant: I can count or reverse.",
    ];
    pause_and_resume: [
        "-- first thread",
        "assess ran",
        "look_up ran",
        "paused before [Compose] after [\"assess\", \"look_up\"]",
        "-- first thread, resumed",
        "compose ran",
        "file ran",
        "done: Answered from notes on \"Find a book on tides\"",
        "-- second thread",
        "assess ran",
        "look_up ran",
        "paused before [Compose] after [\"assess\", \"look_up\"]",
    ];
    map_reduce: [
        "9 distinct words; the commonest is Some((\"the\", 3))",
    ];
    time_travel: [
        "first run: [\"train to Lisbon\", \"room in Lisbon\"]",
        "  step -1 from Input, next []",
        "  step  0 from Loop, next [PickCity]",
        "  step  1 from Loop, next [BookTrain]",
        "  step  2 from Loop, next [BookRoom]",
        "  step  3 from Loop, next []",
        "replayed: [\"train to Lisbon\", \"room in Lisbon\"]",
        "changed: [\"train to Porto\", \"room in Porto\"]",
        "forked: [\"train to Faro\", \"room in Faro\"]",
        "the first thread still has: [\"train to Porto\", \"room in Porto\"]",
    ];
    supervisor: [
        "0 facts so far, so sending the researcher",
        "  research/search found [\"tides follow the moon\", \"tides are highest at full moon\"]",
        "  research/pick_one found [\"tides follow the moon\"]",
        "1 facts so far, so sending the researcher",
        "  research/search found [\"tides follow the moon\", \"tides are highest at full moon\"]",
        "  research/pick_one found [\"tides are highest at full moon\"]",
        "report: tides follow the moon, and tides are highest at full moon",
    ];
}
