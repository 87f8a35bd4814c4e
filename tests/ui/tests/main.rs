//! Mistakes that must not compile. Each is `<area>/<mistake>.rs`, with its errors in
//! `<mistake>.stderr` and its cure in `<mistake>.fixed.rs`. A mistake whose error does not tell the
//! cure also has a row in the catalogue, `docs/errors.md`.
//!
//! `UI=<part of a path>` narrows the cases, and `TRYBUILD=overwrite` records their errors anew.

mod hygiene;
mod renamed_dependency;
mod scratch;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use self::scratch::Scratch;

const CATALOGUE: &str = "docs/errors.md";
/// These are no areas. trybuild puts the errors of a new case in `wip`.
const OTHER_FOLDERS: [&str; 2] = ["tests", "wip"];

fn package() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn repository() -> &'static Path {
    package().ancestors().nth(2).unwrap()
}

/// Each case as `<area>/<mistake>`.
fn cases() -> Vec<String> {
    let entries = |directory: PathBuf| {
        fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let wanted = env::var("UI").unwrap_or_default();
    let mut cases: Vec<_> = entries(package().to_owned())
        .filter(|area| area.is_dir() && !OTHER_FOLDERS.contains(&name(area).as_str()))
        .flat_map(entries)
        .map(|file| {
            format!(
                "{}/{}",
                name(file.parent().unwrap()),
                name(&file).split('.').next().unwrap()
            )
        })
        .filter(|case| case.contains(&wanted))
        .collect();
    cases.sort();
    cases.dedup();
    assert!(!cases.is_empty(), "no case matches {wanted:?}");
    cases
}

#[test]
fn every_mistake_gets_its_pinned_errors() {
    let trybuild = trybuild::TestCases::new();
    cases()
        .iter()
        .for_each(|case| trybuild.compile_fail(format!("{case}.rs")));
}

/// The cures are modules of one crate, since a build for each would take minutes.
#[test]
fn every_cure_compiles() {
    let module = |case: &String| {
        let path = package().join(format!("{case}.fixed.rs"));
        format!("#[path = {path:?}]\nmod {};\n", case.replace('/', "_"))
    };
    let library = format!(
        "#![deny(warnings)]\n#![allow(dead_code)]\n{}",
        cases().iter().map(module).collect::<String>()
    );
    Scratch::new("cures", &library).passes(&["check"]);
}

#[test]
fn each_row_of_the_catalogue_quotes_its_case() {
    let catalogue = fs::read_to_string(repository().join(CATALOGUE)).unwrap();
    let rows: Vec<_> = catalogue
        .lines()
        .filter(|line| line.starts_with("| ") && !line.starts_with("| Mistake |"))
        .collect();
    assert!(!rows.is_empty(), "{CATALOGUE} has no rows");
    for row in rows {
        let (case, _) = row
            .split_once("(../tests/ui/")
            .and_then(|(_, rest)| rest.split_once(".rs)"))
            .unwrap_or_else(|| panic!("this row links to no case: {row}"));
        let cells: Vec<_> = row
            .trim_end_matches('|')
            .split(" | ")
            .map(str::trim)
            .collect();
        let [_, message, cure] = cells[..] else {
            panic!("the row of {case} does not have three cells")
        };
        let quoted = message
            .trim_start_matches("``")
            .trim_end_matches("``")
            .trim();

        let errors = fs::read_to_string(package().join(format!("{case}.stderr")))
            .unwrap_or_else(|error| panic!("cannot read the errors of {case}: {error}"));
        let (_, headline) = errors
            .lines()
            .find(|line| line.starts_with("error"))
            .unwrap()
            .split_once(": ")
            .unwrap();
        assert!(
            !quoted.is_empty() && headline.starts_with(quoted),
            "{case} says {headline:?}, not {quoted:?}"
        );
        assert!(!cure.is_empty(), "{case} has no cure");
    }
    for link in catalogue
        .split("(../tests/ui/")
        .skip(1)
        .map(|rest| rest.split(')').next().unwrap())
    {
        assert!(
            package().join(link).exists(),
            "the catalogue names {link}, which is gone"
        );
    }
}
