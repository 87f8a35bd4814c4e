//! A server that runs as a child process.

use std::{
    env,
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use rmcp::transport::TokioChildProcess;
use tokio::process::Command;

use super::{
    connection::{Session, Transport, greet},
    options::McpOptions,
    progress::Progress,
    script,
};

/// The variables that a server inherits: what a program needs in order to run, on Unix and then on
/// Windows.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMFILES",
    "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE",
];

/// The transport of [`Mcp::stdio`](super::Mcp::stdio).
#[derive(Clone)]
pub struct Stdio {
    program: OsString,
    pub(super) arguments: Vec<OsString>,
    pub(super) variables: Vec<(OsString, OsString)>,
    pub(super) directory: Option<PathBuf>,
}

impl Stdio {
    pub(super) fn new(program: OsString) -> Self {
        Self {
            program,
            arguments: Vec::new(),
            variables: Vec::new(),
            directory: None,
        }
    }

    fn file_to_run(&self) -> OsString {
        if !cfg!(windows) {
            return self.program.clone();
        }
        let own_path = self
            .variables
            .iter()
            .rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let search_path = match own_path {
            Some((_, value)) => value.clone(),
            None => env::var_os("PATH").unwrap_or_default(),
        };
        let directory = self.directory.as_deref().unwrap_or(Path::new("."));
        match script::find(&self.program, &search_path, directory) {
            Some(script) => script.into(),
            None => self.program.clone(),
        }
    }
}

#[async_trait]
impl Transport for Stdio {
    fn name(&self) -> String {
        self.program.display().to_string()
    }

    fn secrets(&self) -> Vec<String> {
        self.variables
            .iter()
            .map(|(_, value)| value.display().to_string())
            .collect()
    }

    async fn open(&self, _: &McpOptions, progress: Arc<Progress>) -> Result<Session, String> {
        let inherited = INHERITED
            .iter()
            .filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(self.file_to_run());
        command
            .args(&self.arguments)
            .env_clear()
            .envs(inherited)
            .envs(self.variables.iter().cloned());
        // rmcp ends the child from a task, which never runs if the runtime is shutting down.
        command.kill_on_drop(true);
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        let child = TokioChildProcess::new(command).map_err(|cause| {
            format!("cannot be started: {cause}; check the program's path and `current_dir`")
        })?;
        greet(child, progress).await
    }
}

/// Leaves out the arguments and the environment, since that is where keys live.
impl fmt::Debug for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stdio")
            .field(&self.program)
            .finish_non_exhaustive()
    }
}
