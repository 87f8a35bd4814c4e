//! Makes a module of the tutorial's program as it stands after each step, so that the integration
//! tests compile them all and run the tutorial's own test. `.ci/tutorial` also runs its commands.

use std::{collections::BTreeMap, env, fs, path::Path};

const TUTORIAL: &str = "../docs/tutorial.md";

fn main() {
    println!("cargo::rerun-if-changed={TUTORIAL}");
    let page = fs::read_to_string(TUTORIAL).unwrap().replace('\r', "");
    let mut files = BTreeMap::new();
    let mut modules = String::new();
    for (number, step) in page.split("\n## ").enumerate() {
        let before = files.clone();
        files.extend(files_of(step));
        if files != before {
            modules += &format!("mod step_{number} {{\n{}}}\n", program(&files));
        }
    }
    let generated = Path::new(&env::var("OUT_DIR").unwrap()).join("tutorial.rs");
    fs::write(generated, modules).unwrap();
}

/// The name and the code of each file that a step writes. The block that is meant not to compile
/// has another fence.
fn files_of(step: &str) -> impl Iterator<Item = (&str, &str)> {
    step.split("```rust\n").skip(1).map(|rest| {
        let (block, _) = rest.split_once("```").unwrap();
        let (first_line, code) = block.split_once(".rs\n").unwrap();
        (first_line.strip_prefix("// src/").unwrap(), code)
    })
}

/// `main.rs` with its modules inside it. One that a later step writes is empty until then.
fn program(files: &BTreeMap<&str, &str>) -> String {
    let mut program = String::new();
    for line in files["main"].lines() {
        match line
            .strip_prefix("mod ")
            .and_then(|rest| rest.strip_suffix(';'))
        {
            Some(name) => {
                let code = files.get(name).unwrap_or(&"").replace("crate::", "super::");
                program += &format!("mod {name} {{\n{code}}}\n");
            }
            None => program += &format!("{line}\n"),
        }
    }
    program
}
