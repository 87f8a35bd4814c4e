//! Import reads files as people save them, and refuses all that is not a whole thread.

use fastrand::Rng;
use serde_json::Value;
use stategraph::{prelude::*, transfer::Import};

use super::desk::*;
use crate::rig::Backend;

/// An export of version 1, which every later release must read: a turn, and one that waits in the
/// subgraph.
const WAITING: &str = include_str!("waiting.jsonl");

async fn reexported(file: &[u8]) -> String {
    let database = Backend::Memory.site().open().await;
    Import::read(file)
        .unwrap()
        .store(database.clone())
        .await
        .unwrap();
    export(&database, "café").await
}

#[tokio::test]
async fn the_first_version_is_written_as_it_is_read_and_can_be_resumed() {
    assert_eq!(reexported(WAITING.as_bytes()).await, WAITING);
    let database = Backend::Memory.site().open().await;
    let world = World::new();
    Import::read(WAITING)
        .unwrap()
        .store(database.clone())
        .await
        .unwrap();
    let lines = answer(&app(&database, &world).thread("café")).await.lines;
    assert_eq!(
        lines[3..],
        [
            "noted ask",
            "checked",
            "quote 0 under the same key",
            "closed"
        ]
    );
    assert_eq!(world.quotes(), 0);
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let windows = format!("\u{feff}{}", WAITING.replace('\n', "\r\n"));
    let files: [Vec<u8>; 8] = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("\u{feff}{windows}").into(),
        windows.into(),
        WAITING.replace('\n', "\r").into(),
        WAITING.trim_end().into(),
        format!("\n \n{}\n", WAITING.replace('\n', " \n\n\t")).into(),
        WAITING
            .replace('é', "\\u00e9")
            .replace("\":", "\" : ")
            .into(),
    ];
    for file in files {
        assert_eq!(reexported(&file).await, WAITING);
    }

    let sorted: String = WAITING
        .lines()
        .map(|line| format!("{}\n", line.parse::<Value>().unwrap()))
        .collect();
    let parsed = |text: &str| {
        text.lines()
            .map(|line| line.parse().unwrap())
            .collect::<Vec<Value>>()
    };
    assert_eq!(
        parsed(&reexported(sorted.as_bytes()).await),
        parsed(WAITING)
    );
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_refused() {
    let length = WAITING.trim_end().len();
    let line_ends = WAITING
        .match_indices('\n')
        .flat_map(|(end, _)| [end, end + 1]);
    for end in (0..length)
        .step_by(37)
        .chain(line_ends)
        .chain([length - 1])
        .filter(|&end| end < length)
    {
        let error = Import::read(&WAITING.as_bytes()[..end]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidImport);
        assert!(
            end == 0 || error.to_string().contains("cut off"),
            "{end}: {error}"
        );
    }
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    let lines: Vec<_> = WAITING.lines().collect();
    let edited = |line: usize, from: &str, to: &str| {
        assert!(
            lines[line - 1].contains(from),
            "{from} is not in line {line}"
        );
        WAITING
            .replace(lines[line - 1], &lines[line - 1].replacen(from, to, 1))
            .into_bytes()
    };
    let latin1 = WAITING.chars().map(|character| character as u8).collect();
    let cases: [(Vec<u8>, usize, &str); 18] = [
        (" \n".into(), 1, "empty"),
        (latin1, 1, "must be UTF-8"),
        (
            ["\u{fffd}\n\n".as_bytes(), b"\xff"].concat(),
            3,
            "must be UTF-8",
        ),
        ("id,name\n1,Ada\n".into(), 1, "not JSON"),
        (lines[1..].join("\n").into(), 1, "starts with a header"),
        (edited(1, "waiting", "asleep"), 1, "asleep"),
        (edited(1, r#""first":1"#, r#""first":0"#), 1, "`first`"),
        (edited(1, r#""last":"#, r#""last":9999999999"#), 1, "`last`"),
        (
            [&lines[..2], &lines[3..]].concat().join("\n").into(),
            3,
            "record 3 where record 2 is due",
        ),
        (WAITING.repeat(2).into(), lines.len() + 1, "one thread"),
        (
            edited(3, "\"checkpoint\"", "\"chequepoint\""),
            3,
            "no record",
        ),
        (edited(3, "\"ran\"", "\"runs\""), 3, "no field \"runs\""),
        (edited(3, r#""step":0"#, r#""step":"0""#), 3, "malformed"),
        (
            edited(3, r#""parent":1"#, r#""parent":2"#),
            3,
            "no earlier checkpoint",
        ),
        (edited(3, r#""base":1"#, r#""base":0"#), 3, "`base`"),
        (
            edited(3, r#""first""#, r#"{"$bytes":"xyz"}"#),
            3,
            "`$bytes` must hold",
        ),
        (
            edited(3, r#""first""#, &"[".repeat(100_000)),
            3,
            "recursion limit",
        ),
        (
            [b"\r\n\r\n".to_vec(), edited(3, ":", "=")].concat(),
            5,
            "column 10",
        ),
    ];
    for (file, line, cause) in cases {
        let error = Import::read(file).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::InvalidImport, "{message}");
        assert!(
            message.starts_with(&format!("line {line}: ")) && message.contains(cause),
            "{cause}: {message}"
        );
    }
    let newer = Import::read(edited(1, r#""version":1"#, r#""version":3"#));
    assert_eq!(newer.unwrap_err().kind(), ErrorKind::NewerFormat);
}

#[tokio::test]
async fn no_edited_number_makes_a_later_call_panic() {
    let digits: Vec<_> = WAITING
        .match_indices(|character: char| character.is_ascii_digit())
        .map(|(at, _)| at)
        .collect();
    let mut rng = Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..200 {
        let mut file = WAITING.to_owned();
        let at = digits[rng.usize(..digits.len())];
        file.replace_range(
            at..=at,
            ["0", "3", "-1", "9223372036854775807", "null"][rng.usize(..5)],
        );
        let Ok(import) = Import::read(file) else {
            continue;
        };
        let database = Backend::Memory.site().open().await;
        import.store(database.clone()).await.unwrap();
        let thread = app(&database, &World::new()).thread("café");
        _ = (
            thread.history().await,
            thread.prune(2).await,
            thread.resume().await,
            thread.state().await,
        );
        accepted += 1;
    }
    assert!((20..180).contains(&accepted), "{accepted}");
}
