//! Users, and the names under which their things are stored.
//!
//! A user's id is part of every such name. So no request can even name another user's thread, run,
//! assistant, cron or item, and no route has to check whose it is.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stategraph::{Ctx, prelude::StoreHandle};
use uuid::Uuid;

/// The key of a run's metadata that holds its user.
const USER_KEY: &str = "stategraph.user";
/// What ends the stored id of a thread that only serves one run.
const THROWAWAY: &str = "/once";
pub(crate) const MAX_USER_ID_BYTES: usize = 200;

/// Who sent a request, as [authentication](crate::Server::authenticate) has found. It is stored
/// with each of the user's runs and crons, so keep secrets out of it.
///
/// In the database, a user's thread has the id `{user}/{thread_id}`, and their items are under the
/// namespace `["stategraph.user", user]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    id: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    claims: Map<String, Value>,
}

impl User {
    /// The id has from 1 to 200 bytes. It must never change, because the user's things are stored
    /// under it.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            claims: Map::new(),
        }
    }

    /// Adds something for the graphs to know, such as a plan or a role.
    #[must_use]
    pub fn with_claim(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.claims.insert(name.into(), value.into());
        self
    }

    /// The user of the call with this metadata: `User::of(ctx.metadata())` in a node or a tool.
    /// No client can forge it. There is none without authentication.
    pub fn of(metadata: &Map<String, Value>) -> Option<Self> {
        Self::deserialize(metadata.get(USER_KEY)?).ok()
    }

    /// Makes this the user of a `Ctx` for a unit test.
    ///
    /// ```
    /// use stategraph::Ctx;
    /// use stategraph_server::User;
    ///
    /// let ctx = User::new("ada").attach_to(Ctx::new(()));
    /// assert_eq!(User::of(ctx.metadata()).unwrap().id(), "ada");
    /// ```
    pub fn attach_to<C>(&self, ctx: Ctx<C>) -> Ctx<C> {
        ctx.with_metadata(USER_KEY, serde_json::json!(self))
    }

    /// The id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What [`with_claim`](Self::with_claim) has added under this name.
    pub fn claim(&self, name: &str) -> Option<&Value> {
        self.claims.get(name)
    }
}

/// Whose things a request is about. Without authentication, all requests have the same owner.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Owner(pub(crate) Option<User>);

impl Owner {
    /// Whose the thread is that is stored as `key`. It has none of the user's claims.
    pub(crate) fn of_thread(key: &str) -> Self {
        let key = key.strip_suffix(THROWAWAY).unwrap_or(key);
        Self(key.rsplit_once('/').map(|(user, _)| User::new(user)))
    }

    pub(crate) fn id(&self) -> &str {
        self.0.as_ref().map_or("", User::id)
    }

    /// The stored id of a thread.
    pub(crate) fn thread(&self, id: Uuid) -> String {
        match &self.0 {
            Some(user) => format!("{}/{id}", user.id),
            None => id.to_string(),
        }
    }

    /// That of a thread which only serves one run, and which no route for threads finds.
    pub(crate) fn throwaway_thread(&self, id: Uuid) -> String {
        self.thread(id) + THROWAWAY
    }

    /// Where the runs of the thread with this id may be stored.
    pub(crate) fn thread_keys(&self, id: Uuid) -> [String; 2] {
        [self.thread(id), self.throwaway_thread(id)]
    }

    /// The folder of the owner's documents of one kind.
    pub(crate) fn folder(&self, kind: &str) -> String {
        format!("{kind}/{}", self.id())
    }

    pub(crate) fn store(&self, whole: &StoreHandle) -> StoreHandle {
        match &self.0 {
            Some(user) => whole.within([USER_KEY, &user.id]),
            None => whole.clone(),
        }
    }

    /// Says in a call's metadata whose it is.
    pub(crate) fn sign(&self, metadata: &mut Map<String, Value>) {
        if let Some(user) = &self.0 {
            metadata.insert(USER_KEY.into(), serde_json::json!(user));
        }
    }
}

/// The id by which clients know the thread that is stored as `key`.
pub(crate) fn public_id(key: &str) -> Option<Uuid> {
    let key = key.strip_suffix(THROWAWAY).unwrap_or(key);
    key.rsplit('/').next()?.parse().ok()
}
