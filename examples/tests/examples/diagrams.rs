//! Keeps the pictures in `examples/README.md` those of the examples. `UPDATE_DIAGRAMS=1` draws them
//! anew.

use std::{fs, path::Path};

use stategraph::{Diagram, prelude::*};

use crate::binaries;

/// The name and the diagram of each binary's graph.
macro_rules! drawn {
    ($($module:ident::$graph:ident,)*) => {
        vec![$((stringify!($module), binaries::$module::$graph::diagram())),*]
    };
}

fn of_binaries() -> Vec<(&'static str, Diagram)> {
    drawn![
        agent_memory::Onboarding,
        approval::Reimburse,
        chat::Companion,
        counter::Counter,
        handoff::Agency,
        map_reduce::WordCount,
        messages::Echo,
        pause_and_resume::Librarian,
        plan_and_execute::PlanAndExecute,
        react::ReAct,
        reflection::Reflection,
        supervisor::Supervisor,
        time_travel::Planner,
        tool_loop::Assistant,
    ]
}

fn diagrams() -> Vec<(&'static str, Diagram)> {
    let shared = [
        ("agent", <Agent>::diagram()),
        (
            "front_desk",
            stategraph_examples::front_desk::FrontDesk::diagram(),
        ),
    ];
    of_binaries().into_iter().chain(shared).collect()
}

#[test]
fn the_docs_show_each_graph_as_it_is() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let page = fs::read_to_string(docs.join("../examples/README.md")).unwrap();
    for (name, diagram) in diagrams() {
        let file = format!("images/graphs/{name}.svg");
        let svg = diagram.to_svg().unwrap();
        if std::env::var_os("UPDATE_DIAGRAMS").is_some() {
            fs::write(docs.join(&file), &svg).unwrap();
        }
        let is_current =
            fs::read_to_string(docs.join(&file)).is_ok_and(|kept| kept.lines().eq(svg.lines()));
        assert!(
            is_current,
            "docs/{file} is out of date; run this test with UPDATE_DIAGRAMS=1"
        );
        assert!(
            page.contains(&file),
            "examples/README.md does not show {file}"
        );
    }
}

#[test]
fn no_example_with_a_graph_is_left_out() {
    fn declares_a_graph(path: &Path) -> bool {
        match fs::read_dir(path) {
            Ok(folder) => folder
                .into_iter()
                .any(|entry| declares_a_graph(&entry.unwrap().path())),
            Err(_) => fs::read_to_string(path).is_ok_and(|source| source.contains("graph! {")),
        }
    }
    let drawn = of_binaries();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/bin")).unwrap() {
        let path = entry.unwrap().path();
        let is_drawn = drawn
            .iter()
            .any(|(name, _)| path.file_stem().is_some_and(|stem| stem == *name));
        assert_eq!(is_drawn, declares_a_graph(&path), "{}", path.display());
    }
}
