//! The manual as a whole: all its Rust is compiled, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

#[allow(dead_code, reason = "each step's `main` is only compiled")]
mod tutorial {
    include!(concat!(env!("OUT_DIR"), "/tutorial.rs"));
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The pages under `docs` and those beside it, each with its path from the root.
fn pages() -> Vec<(PathBuf, String)> {
    let files = ["docs", "docs/databases"].into_iter().flat_map(|folder| {
        fs::read_dir(root().join(folder))
            .unwrap()
            .map(move |file| Path::new(folder).join(file.unwrap().file_name()))
    });
    let pages = files
        .filter(|file| file.extension().is_some_and(|kind| kind == "md"))
        .chain(["README.md", "CONTRIBUTING.md", "examples/README.md"].map(PathBuf::from));
    pages
        .map(|page| (page.clone(), fs::read_to_string(root().join(page)).unwrap()))
        .collect()
}

/// The lines outside code blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("\n```").step_by(2).flat_map(str::lines)
}

fn anchor(heading: &str) -> String {
    let kept = heading
        .trim_start_matches('#')
        .trim()
        .chars()
        .filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn all_its_rust_is_compiled() {
    let compiled = [
        include_str!("../docs.rs"),
        include_str!("../build.rs"),
        &include_str!("../../temporal/tests/src/lib.rs").replace("\"../../../", "\"../"),
    ]
    .concat();
    for (path, page) in pages() {
        for fence in page.lines().filter(|line| line.starts_with("```rust")) {
            assert!(
                !fence.contains("ignore"),
                "{} has a block that is ignored",
                path.display()
            );
            assert!(
                compiled.contains(&format!("\"../{}\"", path.display())),
                "tests/docs.rs lacks {}",
                path.display()
            );
        }
    }
}

#[test]
fn its_links_lead_to_files_and_headings() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let outside_code = prose(&page).flat_map(|line| line.split('`').step_by(2));
        let links = outside_code
            .flat_map(|text| text.split("](").skip(1))
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                root().join(&path)
            } else {
                root().join(&path).with_file_name(file)
            };
            let has_heading = |page: String| {
                prose(&page).any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !(target.exists()
                && (heading.is_empty() || fs::read_to_string(target).is_ok_and(has_heading)))
            {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (path, _) in pages()
        .into_iter()
        .filter(|(path, _)| path.starts_with("docs"))
    {
        assert!(
            readme.contains(&format!("]({})", path.display())),
            "the README does not list {}",
            path.display()
        );
    }
}
