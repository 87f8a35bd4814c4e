//! The `stategraph` command, as a process.

mod changing;
mod manners;
mod reading;
mod runs;

use std::{
    io::Write,
    process::{self, Stdio},
};

use serde_json::Value;

use crate::rig::Site;

const BINARY: &str = env!("CARGO_BIN_EXE_stategraph-under-test");
const ON_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

#[derive(Clone, Default)]
pub struct Command {
    variables: Vec<(&'static str, String)>,
    input: String,
    has_terminal: bool,
}

#[derive(Debug)]
pub struct Ended {
    status: Option<i32>,
    out: String,
    errors: String,
}

impl Command {
    pub fn on(site: &Site) -> Self {
        Self::default()
            .with("STATEGRAPH_URL", &site.url)
            .with("STATEGRAPH_PREFIX", &site.prefix)
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        Self {
            variables: [&self.variables[..], &[(name, value.into())]].concat(),
            ..self.clone()
        }
    }

    fn piping(&self, input: &str) -> Self {
        Self {
            input: input.into(),
            ..self.clone()
        }
    }

    /// On a terminal, all that is printed is in `out`.
    fn typing(&self, input: &str) -> Self {
        Self {
            has_terminal: true,
            ..self.piping(input)
        }
    }

    fn spawn(&self, arguments: &[&str]) -> process::Child {
        let mut command = process::Command::new(if self.has_terminal { "python3" } else { BINARY });
        if self.has_terminal {
            command.args(["-c", ON_A_TERMINAL, BINARY]);
        }
        command
            .env_remove("STATEGRAPH_URL")
            .env_remove("STATEGRAPH_PREFIX")
            .env_remove("STATEGRAPH_KEY");
        command.args(arguments).envs(self.variables.clone());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Ended {
        let mut child = self.spawn(arguments);
        // It may end without reading.
        _ = child.stdin.take().unwrap().write_all(self.input.as_bytes());
        Ended::of(child)
    }
}

impl Ended {
    fn of(child: process::Child) -> Self {
        let process::Output {
            status,
            stdout,
            stderr,
        } = child.wait_with_output().unwrap();
        Self {
            status: status.code(),
            out: String::from_utf8(stdout).unwrap(),
            errors: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.status == Some(0) && self.errors.is_empty(), "{self:?}");
        self.out
    }

    #[track_caller]
    fn json(self) -> Vec<Value> {
        self.succeeds()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    #[track_caller]
    pub fn fails(self, status: i32, saying: &str) -> String {
        let printed = format!("{}{}", self.out, self.errors);
        assert!(
            self.status == Some(status) && printed.contains(saying),
            "{self:?}"
        );
        printed
    }
}
