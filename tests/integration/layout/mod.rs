//! Holds the source to the layout that `docs/architecture.md` describes.

mod imports;

use std::{collections::BTreeSet, fs, path::Path};

use self::imports::{Imports, ModulePath, imports_of};

const RUNTIME: &str = "../runtime/src";
const SERVER: &str = "../server/src";
const TEMPORAL: &str = "../temporal/src";
const MACROS: &str = "../macros/src";

/// For a folder of a crate, all its modules. Each may import only from those before it.
const ORDERS: [(&str, &str, &str); 4] = [
    (
        SERVER,
        "",
        "base wire resources streams routes upkeep service server",
    ),
    (
        RUNTIME,
        "",
        "error limits util state message storage engine codegen backend model devtools app agent mcp",
    ),
    (
        RUNTIME,
        "storage",
        "checkpoint record catalog documents log runs listing store upkeep encryption transfer",
    ),
    (
        RUNTIME,
        "engine",
        "event call ctx graph batch migrate executor thread worker subtask",
    ),
];

#[test]
fn the_runtime_has_few_entries() {
    let entries = fs::read_dir(RUNTIME).unwrap().count();
    assert!(
        entries <= 16,
        "{RUNTIME} has {entries} entries; put what is new into one of its folders"
    );
}

#[test]
fn modules_import_only_from_those_before_them() {
    let mut faults = Vec::new();
    for (source, folder, order) in ORDERS {
        let imports = imports_of(Path::new(source));
        let rank = |file: &ModulePath| {
            let name = match &file[..] {
                [name, ..] if folder.is_empty() => name,
                [parent, name, ..] if parent == folder => name,
                _ => return None,
            };
            let rank = order.split(' ').position(|listed| listed == name);
            Some(rank.unwrap_or_else(|| panic!("give `{name}` its place in the order `{order}`")))
        };
        for (file, sources) in &imports {
            let Some(own) = rank(file) else { continue };
            for source in sources.iter().filter(|source| rank(source) > Some(own)) {
                faults.push(format!("{} imports {}", file.join("/"), source.join("/")));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_files_import_each_other() {
    let mut found = cycles(&imports_of(Path::new(RUNTIME)));
    found.extend(cycles(&imports_of(Path::new(MACROS))));
    found.extend(cycles(&imports_of(Path::new(SERVER))));
    found.extend(cycles(&imports_of(Path::new(TEMPORAL))));
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_engine_is_the_same_with_and_without_agents() {
    fn names_the_feature(path: &Path) -> bool {
        match fs::read_dir(path) {
            Ok(mut entries) => entries.any(|entry| names_the_feature(&entry.unwrap().path())),
            Err(_) => fs::read_to_string(path)
                .unwrap()
                .contains(r#"feature = "agent""#),
        }
    }
    assert!(names_the_feature(&Path::new(RUNTIME).join("lib.rs")));
    for part in ["error.rs", "storage", "engine"] {
        assert!(
            !names_the_feature(&Path::new(RUNTIME).join(part)),
            "{part} depends on the feature `agent`"
        );
    }
}

#[test]
fn a_cycle_is_found_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod a; mod b; mod c; mod d; pub use a::A;"),
        ("a.rs", "use crate::b::{self}; pub struct A(b::B);"),
        ("b.rs", "pub struct B(super::c::C);"),
        ("c.rs", "use crate::A as First; pub struct C(Box<First>);"),
        ("d.rs", "use crate::{A, c::C};"),
    ];
    for (name, source) in files {
        fs::write(folder.path().join(name), source).unwrap();
    }
    assert_eq!(cycles(&imports_of(folder.path())), ["a -> b -> c -> a"]);
}

/// The cycles that a depth-first search meets. It meets at least one if there is any.
fn cycles(imports: &Imports) -> Vec<String> {
    let mut search = Search {
        imports,
        trail: Vec::new(),
        seen: BTreeSet::new(),
        cycles: Vec::new(),
    };
    for file in imports.keys() {
        search.enter(file);
    }
    search.cycles
}

struct Search<'a> {
    imports: &'a Imports,
    /// The files that lead to the current one.
    trail: Vec<String>,
    seen: BTreeSet<String>,
    cycles: Vec<String>,
}

impl Search<'_> {
    fn enter(&mut self, file: &ModulePath) {
        let name = file.join("/");
        if let Some(start) = self.trail.iter().position(|earlier| *earlier == name) {
            self.cycles
                .push(format!("{} -> {name}", self.trail[start..].join(" -> ")));
        } else if self.seen.insert(name.clone()) {
            self.trail.push(name);
            for source in &self.imports[file] {
                self.enter(source);
            }
            self.trail.pop();
        }
    }
}
