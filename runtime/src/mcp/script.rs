//! Finds a program that is a script on Windows.
//!
//! `npx` is `npx.cmd` there, but a `Command` tries only `npx.exe`. Given the script's whole path,
//! it does run it, and quotes the arguments for `cmd.exe`.

use std::{
    env,
    ffi::OsStr,
    path::{self, Path, PathBuf},
};

/// The script that `program` names, unless there is an `.exe` of that name. A bare name is looked
/// up in `search_path`, and a path is relative to `directory`.
pub(super) fn find(program: &OsStr, search_path: &OsStr, directory: &Path) -> Option<PathBuf> {
    let is_bare = Path::new(program).components().count() == 1;
    let folders: Vec<_> = if is_bare {
        // A relative entry, such as the empty one after a last `;`, would run whatever lies in the
        // working directory.
        env::split_paths(search_path)
            .filter(|folder| folder.is_absolute())
            .collect()
    } else {
        vec![path::absolute(directory).ok()?]
    };
    let file_in = |folder: &PathBuf, extension| {
        let file = folder.join(program).with_added_extension(extension);
        file.is_file().then_some(file)
    };
    if folders
        .iter()
        .any(|folder| file_in(folder, "exe").is_some())
    {
        return None;
    }
    folders
        .iter()
        .find_map(|folder| file_in(folder, "cmd").or_else(|| file_in(folder, "bat")))
}

#[cfg(test)]
mod tests {
    use std::{fs, process};

    use super::*;

    #[test]
    fn a_script_is_found_where_there_is_no_exe() {
        let root = env::temp_dir().join(format!("stategraph-scripts-{}", process::id()));
        // Node installs a shell script without an extension too, which Windows cannot run.
        let files = [
            "first/npx",
            "first/both.cmd",
            "first/my.server.bat",
            "second/npx",
            "second/npx.cmd",
            "second/npx.ps1",
            "second/both.exe",
            "second/my.server.cmd",
            "local/tool.cmd",
            "stray.cmd",
        ];
        for file in files.map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let folders = [root.join("first"), PathBuf::new(), root.join("second")];
        let search_path = env::join_paths(folders).unwrap();
        let whole_path = root.join("local/tool");
        for (program, script) in [
            ("npx", Some("second/npx.cmd")),
            ("my.server", Some("first/my.server.bat")),
            ("local/tool", Some("local/tool.cmd")),
            (whole_path.to_str().unwrap(), Some("local/tool.cmd")),
            ("both", None),
            ("npx.cmd", None),
            ("stray", None),
            ("", None),
        ] {
            let found = find(program.as_ref(), &search_path, &root);
            assert_eq!(found, script.map(|file| root.join(file)), "{program}");
        }
        fs::remove_dir_all(root).unwrap();
    }
}
