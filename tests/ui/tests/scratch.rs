//! A library outside the workspace that depends on ours, as a user's does.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new(name: &str, library: &str) -> Self {
        let manifest = format!(
            "[workspace]\n\n[package]\nname = '{name}'\nedition = '2024'\n\n[dependencies]\nserde \
             = {{ version = '1', features = ['derive'] }}\nstategraph = {{ path = {:?}, features \
             = ['agent'] }}\n",
            super::repository().join("runtime")
        );
        Self::with_files(name, &[("Cargo.toml", &manifest), ("src/lib.rs", library)])
    }

    /// Each file is its path and its text.
    pub fn with_files(name: &str, files: &[(&str, &str)]) -> Self {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("scratch")
            .join(name);
        for (path, text) in files {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let lock_file = super::repository().join("Cargo.lock");
        fs::copy(lock_file, root.join("Cargo.lock")).unwrap();
        Self(root)
    }

    /// Runs a cargo command. All scratch libraries share their build of the dependencies.
    pub fn passes(&self, command: &[&str]) {
        let mut cargo = Command::new(env!("CARGO"));
        let output = cargo
            .args(command)
            .args(["--offline", "--target-dir", "../target"])
            .current_dir(&self.0);
        let output = output.output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
