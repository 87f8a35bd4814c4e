//! Generated code compiles, without a warning, wherever a graph is declared.

use std::process::Command;

use super::scratch::Scratch;

/// An `#[allow]` of a lint that the crate forbids is an error, so a new one can break a program.
#[test]
fn generated_code_compiles_where_lints_are_forbidden() {
    let library = "
        #![forbid(warnings, unused_imports)]
        use stategraph::prelude::*;

        type Count = u32;

        #[derive(GraphState, Clone, Default)]
        pub struct Tally { count: Count }

        fn idle(_: &Tally) {}
        fn is_done(tally: &Tally) -> bool { tally.count > 0 }

        graph! {
            pub Counter<Tally> { nodes { idle } START -> idle -> if is_done { END } else { idle }; }
        }";
    Scratch::new("forbidden", library).passes(&["check"]);
}

#[test]
fn a_tool_compiles_where_lints_about_its_signature_are_forbidden() {
    let library = "
        #![forbid(private_bounds, mismatched_lifetime_syntaxes)]
        use stategraph::prelude::*;

        /// Greets.
        #[tool]
        pub fn greet(name: &str) -> &str { name }";
    Scratch::new("forbidden_tool", library).passes(&["check"]);
}

#[test]
fn generated_code_is_clean_in_hostile_surroundings() {
    let library = Scratch::new("hygiene", include_str!("surroundings.rs"));
    // Clippy is an optional part of a toolchain. Without it, rustc's own lints still apply.
    let has_clippy = Command::new(env!("CARGO"))
        .args(["clippy", "--version"])
        .output()
        .unwrap()
        .status
        .success();
    library.passes(&[if has_clippy { "clippy" } else { "check" }]);
}
