//! Dumps by the server's own `pg_dump`, of a database for each site.

use std::collections::BTreeSet;

use tokio::process::Command;

use super::PREFIX;
use crate::{
    rig::{Backend, Site},
    sql::admin::Admin,
};

pub async fn empty() -> Site {
    let Site {
        url, prefix: name, ..
    } = Backend::Postgres.site();
    Admin::connect(&url)
        .await
        .run(format!("CREATE DATABASE {name}"))
        .await;
    Site::new(
        format!("{}/{name}", url.rsplit_once('/').unwrap().0),
        PREFIX,
    )
}

pub async fn dump(site: &Site, option: &str) -> String {
    let programs = Admin::connect(&site.url)
        .await
        .run("SELECT setting FROM pg_config WHERE name = 'BINDIR'")
        .await;
    let mut pg_dump = Command::new(format!("{}/pg_dump", programs[0]));
    let output = pg_dump
        .args(["--no-owner", "--no-comments", option, &site.url])
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    // Without the commands for psql, and the headings.
    let text = String::from_utf8(output.stdout).unwrap();
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('\\') && !line.starts_with("--"));
    lines.flat_map(|line| [line, "\n"]).collect()
}

pub async fn load(site: &Site, dump: &str) {
    Admin::connect(&site.url).await.run(dump).await;
}

pub async fn layout(site: &Site) -> BTreeSet<String> {
    let versions = format!("SELECT 'version ' || version FROM {PREFIX}_schema");
    let versions = Admin::connect(&site.url).await.run(versions).await;
    let schema = dump(site, "--schema-only").await;
    schema
        .replace("\nCREATE ", "\0CREATE ")
        .replace("\nALTER ", "\0ALTER ")
        .replace("\nSET ", "\0SET ")
        .split('\0')
        .map(|statement| statement.trim_end().to_owned())
        .chain(versions)
        .collect()
}
