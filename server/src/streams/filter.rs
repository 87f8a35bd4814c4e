//! Which events of the command protocol a client wants.

use serde::Deserialize;

use super::namespaces::Namespace;
use crate::base::refusal::{ApiResult, Refusal};

const CHANNELS: [&str; 9] = [
    "lifecycle",
    "values",
    "updates",
    "messages",
    "tools",
    "input",
    "checkpoints",
    "tasks",
    "custom",
];

#[derive(Deserialize)]
pub(crate) struct Filter {
    channels: Vec<String>,
    #[serde(default)]
    namespaces: Vec<Namespace>,
    depth: Option<usize>,
    #[serde(default)]
    pub(super) since: u64,
}

impl Filter {
    pub(crate) fn check(&self) -> ApiResult<()> {
        // Clients may ask for a named custom channel, although no event here has one.
        let is_known =
            |name: &String| CHANNELS.contains(&name.as_str()) || name.starts_with("custom:");
        if self.channels.is_empty() || !self.channels.iter().all(is_known) {
            return Err(Refusal::bad(format!(
                "channels: expected some of {CHANNELS:?}"
            )));
        }
        Ok(())
    }

    pub(super) fn admits(&self, channel: &str, namespace: &[String]) -> bool {
        let is_under = |prefix: &Namespace| {
            // A name without a task stands for all tasks of that node.
            let fits = |(wanted, own): (&String, &String)| {
                own == wanted || own.split(':').next() == Some(wanted)
            };
            let depth = namespace.len().checked_sub(prefix.len());
            depth.is_some_and(|depth| self.depth.is_none_or(|most| depth <= most))
                && prefix.iter().zip(namespace).all(fits)
        };
        self.channels.iter().any(|wanted| wanted == channel)
            && (self.namespaces.is_empty() || self.namespaces.iter().any(is_under))
    }
}
