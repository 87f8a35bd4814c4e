use std::{
    io::Write,
    path::Path,
    process::{Child, Command, Stdio},
};

/// How a process ended.
pub struct Ended {
    pub ok: bool,
    pub out: String,
    pub err: String,
}

/// With no model named, so that a test never reaches a real one.
pub fn command(binary: &str, folder: &Path) -> Command {
    let mut command = Command::new(binary);
    command
        .env_remove("MODEL")
        .env_remove("OPENAI_MODEL")
        .env_remove("ANTHROPIC_MODEL")
        .current_dir(folder);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Starts `binary` in `folder`, and gives it all of `input`.
pub fn start(binary: &str, folder: &Path, args: &[&str], input: &[u8]) -> Child {
    let mut child = command(binary, folder).args(args).spawn().unwrap();
    // A process that refuses its arguments does not read.
    _ = child.stdin.take().unwrap().write_all(input);
    child
}

pub fn finish(child: Child) -> Ended {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended {
        ok: output.status.success(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

pub fn run(binary: &str, folder: &Path, args: &[&str], input: &[u8]) -> Ended {
    finish(start(binary, folder, args, input))
}

impl Ended {
    /// The output of a process that must have succeeded.
    pub fn printed(self) -> String {
        assert!(self.ok, "{}", self.err);
        self.out
    }
}
