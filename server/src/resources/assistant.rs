//! Assistants: a graph with a name, a context and metadata, in numbered versions.
//!
//! Each graph has one that is not stored. A user who changes it gets a stored copy of their own.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use stategraph::documents::Document;
use uuid::{Uuid, uuid};

use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        shared::Shared,
        user::Owner,
    },
    wire::{Object, time},
};

const ASSISTANTS: &str = "assistants";
/// Clients derive the id of a graph's own assistant from its name in this namespace.
const NAMESPACE: Uuid = uuid!("6ba7b821-9dad-11d1-80b4-00c04fd430c8");

/// One version. This is a stored format, and what clients get.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Assistant {
    pub(crate) assistant_id: Uuid,
    pub(crate) graph_id: String,
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) config: Object,
    pub(crate) context: Object,
    pub(crate) metadata: Object,
    pub(crate) version: u64,
    pub(crate) created_at: String,
    pub(crate) updated_at: String,
}

/// All versions are in one document, so that a change is one write.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Versions {
    pub(crate) current: Assistant,
    /// Oldest first.
    pub(crate) others: Vec<Assistant>,
}

impl Assistant {
    pub(crate) fn new(id: Uuid, graph: &str, name: &str, now: SystemTime) -> Self {
        Self {
            assistant_id: id,
            graph_id: graph.into(),
            name: name.into(),
            description: None,
            config: Object::new(),
            context: Object::new(),
            metadata: Object::new(),
            version: 1,
            created_at: time(now),
            updated_at: time(now),
        }
    }

    fn of_graph(graph: &str) -> Self {
        let mut assistant = Self::new(id_of_graph(graph), graph, graph, UNIX_EPOCH);
        assistant
            .metadata
            .insert("created_by".into(), "system".into());
        assistant
    }
}

impl Versions {
    pub(crate) fn all(&self) -> impl Iterator<Item = &Assistant> {
        self.others.iter().chain([&self.current])
    }

    /// Makes `assistant` the current one, and keeps all others.
    pub(crate) fn make_current(&mut self, mut assistant: Assistant) {
        assistant.updated_at = time(SystemTime::now());
        let version = assistant.version;
        self.others
            .push(std::mem::replace(&mut self.current, assistant));
        self.others.retain(|other| other.version != version);
        self.others.sort_by_key(|other| other.version);
    }
}

fn built_in(shared: &Shared) -> impl Iterator<Item = Assistant> {
    shared.apps.keys().map(|graph| Assistant::of_graph(graph))
}

pub(crate) fn is_built_in(shared: &Shared, id: Uuid) -> bool {
    graph_of(shared, id).is_some()
}

/// The id of the assistant that every graph has.
fn id_of_graph(graph: &str) -> Uuid {
    Uuid::new_v5(&NAMESPACE, graph.as_bytes())
}

fn graph_of(shared: &Shared, id: Uuid) -> Option<&String> {
    shared.apps.keys().find(|graph| id_of_graph(graph) == id)
}

fn unstored(owner: &Owner, assistant: Assistant) -> Document<Versions> {
    let key = assistant.assistant_id.to_string();
    let versions = Versions {
        current: assistant,
        others: Vec::new(),
    };
    Document::new(owner.folder(ASSISTANTS), key, versions)
}

pub(crate) fn check_graph(shared: &Shared, graph: &str) -> ApiResult<()> {
    if shared.apps.contains_key(graph) {
        return Ok(());
    }
    let known = Vec::from_iter(shared.apps.keys());
    Err(Refusal::invalid(format!(
        "there is no graph {graph:?}; choose from {known:?}"
    )))
}

/// The id of the assistant that is named by its id or by its graph.
pub(crate) fn id_of(shared: &Shared, name: &str) -> ApiResult<Uuid> {
    match name.parse() {
        Ok(id) if !shared.apps.contains_key(name) => Ok(id),
        _ => check_graph(shared, name).map(|()| id_of_graph(name)),
    }
}

pub(crate) async fn find(
    shared: &Shared,
    owner: &Owner,
    name: &str,
) -> ApiResult<Document<Versions>> {
    let id = id_of(shared, name)?;
    let folder = owner.folder(ASSISTANTS);
    if let Some(stored) = shared.documents.get(&folder, &id.to_string()).await? {
        return Ok(stored);
    }
    let graph = graph_of(shared, id).ok_or_else(|| Refusal::not_found("assistant", id))?;
    Ok(unstored(owner, Assistant::of_graph(graph)))
}

pub(crate) async fn delete(shared: &Shared, owner: &Owner, id: Uuid) -> ApiResult<()> {
    let folder = owner.folder(ASSISTANTS);
    shared
        .documents
        .force_delete(&folder, &id.to_string())
        .await?;
    Ok(())
}

/// Says whether it was new.
pub(crate) async fn create(
    shared: &Shared,
    owner: &Owner,
    assistant: Assistant,
) -> ApiResult<bool> {
    if is_built_in(shared, assistant.assistant_id) {
        return Ok(false);
    }
    Ok(shared
        .documents
        .put(&mut unstored(owner, assistant))
        .await?)
}

pub(crate) async fn change(
    shared: &Shared,
    owner: &Owner,
    name: &str,
    edit: impl Fn(&mut Versions) -> ApiResult<()>,
) -> ApiResult<Assistant> {
    loop {
        let mut document = find(shared, owner, name).await?;
        edit(&mut document.value)?;
        if shared.documents.put(&mut document).await? {
            return Ok(document.value.current);
        }
    }
}

pub(crate) async fn all(shared: &Shared, owner: &Owner) -> ApiResult<Vec<Assistant>> {
    let stored = shared
        .documents
        .list::<Versions>(&owner.folder(ASSISTANTS))
        .await?;
    let mut all: Vec<_> = stored
        .into_iter()
        .map(|stored| stored.value.current)
        .collect();
    for assistant in built_in(shared) {
        if all
            .iter()
            .all(|own| own.assistant_id != assistant.assistant_id)
        {
            all.push(assistant);
        }
    }
    Ok(all)
}
