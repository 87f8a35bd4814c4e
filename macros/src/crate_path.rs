//! The path under which the calling crate knows the runtime.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use proc_macro2::TokenStream;
use quote::quote;

const PACKAGE: &str = "stategraph";

/// `::stategraph`, or the name that the caller's `Cargo.toml` gives the dependency.
pub fn runtime() -> TokenStream {
    match renamed().and_then(|name| syn::parse_str::<syn::Ident>(&name.replace('-', "_")).ok()) {
        Some(name) => quote!(::#name),
        None => quote!(::stategraph),
    }
}

fn renamed() -> Option<String> {
    let directory = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR")?);
    let manifest = read_manifest(&directory)?;
    dependency_name(&manifest, || {
        let named = manifest.iter().find(|entry| entry.key == ["package", "workspace"]);
        match named {
            Some(root) => read_manifest(&directory.join(&root.value)),
            None => directory
                .ancestors()
                .filter_map(read_manifest)
                .find(|root| root.iter().any(|e| e.key[0] == "workspace")),
        }
    })
}

fn read_manifest(directory: &Path) -> Option<Vec<Entry>> {
    fs::read_to_string(directory.join("Cargo.toml")).ok().map(|text| entries(&text))
}

/// The name of the dependency whose package is ours, unless we are also there under our own name.
fn dependency_name(manifest: &[Entry], workspace: impl FnOnce() -> Option<Vec<Entry>>) -> Option<String> {
    let own: Vec<_> =
        manifest.iter().filter(|entry| entry.key[0] != "workspace").filter_map(Entry::dependency).collect();
    let is_package = |property: &[String]| property == ["package"];
    let under_own_name = || own.iter().filter(|(name, ..)| *name == PACKAGE);
    if under_own_name().next().is_some()
        && !under_own_name().any(|(_, property, value)| is_package(property) && *value != PACKAGE)
    {
        return None;
    }
    if let Some((name, ..)) = own.iter().find(|(_, property, value)| is_package(property) && *value == PACKAGE) {
        return Some((*name).to_owned());
    }
    let inherits = |name: &str| own.iter().any(|(own, property, _)| *own == name && *property == ["workspace"]);
    workspace()?
        .iter()
        .filter(|entry| entry.key[0] == "workspace")
        .filter_map(Entry::dependency)
        .find(|(name, property, value)| is_package(property) && *value == PACKAGE && inherits(name))
        .map(|(name, ..)| name.to_owned())
}

/// A scalar of a TOML file under its full key, which is never empty.
struct Entry {
    key: Vec<String>,
    value: String,
}

impl Entry {
    /// The dependency that this entry describes, which of its properties, and the value.
    fn dependency(&self) -> Option<(&str, &[String], &str)> {
        let table = match self.key[0].as_str() {
            "target" => 2,
            "workspace" => 1,
            _ => 0,
        };
        let [table, name, property @ ..] = self.key.get(table..)? else { return None };
        table.ends_with("dependencies").then_some((name, property, &self.value))
    }
}

/// Flattens headers, dotted keys and inline tables. Cargo has accepted the file, so nothing is validated.
fn entries(toml: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    // The key of the current header, then of each open inline table.
    let mut tables: Vec<Vec<String>> = vec![Vec::new()];
    let mut key = Vec::new();
    let mut tokens = Tokens(toml);
    while let Some(token) = tokens.next() {
        match token {
            Token::Text(part) => key.push(part.to_owned()),
            Token::Mark(']') if !key.is_empty() => tables = vec![std::mem::take(&mut key)],
            Token::Mark('}') => drop(tables.pop()),
            Token::Mark('=') if !key.is_empty() => {
                let key = [tables.last().cloned().unwrap_or_default(), std::mem::take(&mut key)].concat();
                match tokens.next() {
                    Some(Token::Mark('{')) => tables.push(key),
                    Some(Token::Mark('[')) => {
                        tokens.skip_array();
                        entries.push(Entry { key, value: String::new() });
                    }
                    Some(Token::Text(value)) => entries.push(Entry { key, value: value.to_owned() }),
                    _ => {}
                }
            }
            Token::Mark('\n' | ',') => key.clear(),
            Token::Mark(_) => {}
        }
    }
    entries
}

enum Token<'a> {
    /// A bare word, or what is between a string's quotes.
    Text(&'a str),
    Mark(char),
}

struct Tokens<'a>(&'a str);

impl Tokens<'_> {
    fn skip_array(&mut self) {
        let mut depth = 1;
        while depth > 0 {
            match self.next() {
                Some(Token::Mark('[')) => depth += 1,
                Some(Token::Mark(']')) => depth -= 1,
                Some(_) => {}
                None => return,
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let mut rest = self.0.trim_start_matches([' ', '\t', '\r']);
        if rest.starts_with('#') {
            rest = &rest[rest.find('\n')?..];
        }
        if let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote)) {
            let body = &rest[quote.len()..];
            let mut escaped = false;
            let (end, _) = body.char_indices().find(|&(at, c)| {
                let closes = !escaped && body[at..].starts_with(quote);
                escaped = !escaped && c == '\\' && quote.starts_with('"');
                closes
            })?;
            self.0 = &body[end + quote.len()..];
            return Some(Token::Text(&body[..end]));
        }
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').unwrap_or(rest.len());
        let first = rest.chars().next()?;
        self.0 = &rest[word.max(first.len_utf8())..];
        Some(if word == 0 { Token::Mark(first) } else { Token::Text(&rest[..word]) })
    }
}

#[cfg(test)]
mod tests {
    use super::{dependency_name, entries};

    fn name_in(manifest: &str) -> Option<String> {
        let workspace = "[workspace.dependencies]\nflow = { package = 'stategraph', version = '1' }";
        dependency_name(&entries(manifest), || Some(entries(workspace)))
    }

    #[test]
    fn finds_every_spelling_of_a_rename() {
        for manifest in [
            "[dependencies]\nflow = { version = \"1\", features = [\"a\", \"]\"], package = \"stategraph\" }",
            "[dependencies]\r\nserde = { version = '1' }\r\n\"flow\".package='stategraph' # [x]\r\n",
            "[dependencies.flow]\nversion = \"1\"\npackage = \"stategraph\"",
            "[dev-dependencies]\nflow = {\n  package = \"stategraph\",\n}",
            "[target.'cfg(target_os = \"linux\")'.dependencies]\nflow = { package = \"stategraph\" }",
            "[package]\ndescription = \"\"\"\n[dependencies]\nstategraph = \"1\" \\\"\"\"\n\"\"\"\n[dependencies]\nflow.workspace = true",
            "[[bin]]\nname = \"a\"\n[dependencies]\nflow = { workspace = true }",
            "[dependencies]\nstategraph = { package = \"other\" }\nflow = { package = \"stategraph\" }",
        ] {
            assert_eq!(name_in(manifest).as_deref(), Some("flow"), "{manifest}");
        }
    }

    #[test]
    fn keeps_the_default_otherwise() {
        for manifest in [
            "",
            "[package]\nname = \"stategraph\"",
            "[dependencies]\nstategraph = \"1\"\nold = { package = \"stategraph\", version = \"0.1\" }",
            "[dependencies]\n# flow = { package = \"stategraph\" }\nflow = \"1\"",
            "[package.metadata.dependencies]\nflow = { package = \"stategraph\" }",
            "[dependencies]\nflow = { package = \"unclosed",
        ] {
            assert_eq!(name_in(manifest), None, "{manifest}");
        }
    }
}
