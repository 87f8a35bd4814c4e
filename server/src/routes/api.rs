//! What a handler is given: who asks, the parts of the address, and the body.

use std::{collections::HashMap, sync::Arc};

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Query, RawPathParams, Request},
    http::{StatusCode, request::Parts},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;
use uuid::Uuid;

use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        settings::BODY_TIMEOUT,
        shared::Shared,
        user::{MAX_USER_ID_BYTES, Owner},
    },
    resources::thread::Thread,
    streams::response::OpenResponse,
    wire,
};

/// A request whose sender is authenticated.
pub(super) struct Api {
    pub(super) shared: Arc<Shared>,
    pub(super) owner: Owner,
    path: HashMap<String, String>,
    query: Vec<(String, String)>,
}

impl FromRequestParts<Arc<Shared>> for Api {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> ApiResult<Self> {
        let mut user = None;
        if let Some(authenticate) = &shared.settings.authenticate {
            let found = user.insert(authenticate(parts.clone()).await?);
            if !(1..=MAX_USER_ID_BYTES).contains(&found.id().len()) {
                let cause =
                    format!("`authenticate` must give an id of 1 to {MAX_USER_ID_BYTES} bytes");
                return Err(Refusal::internal(cause));
            }
        }
        let path = RawPathParams::from_request_parts(parts, shared).await;
        let path = path.map_err(|cause| Refusal::invalid(cause.body_text()))?;
        let Query(query) =
            Query::try_from_uri(&parts.uri).map_err(|cause| Refusal::invalid(cause.body_text()))?;
        Ok(Self {
            shared: shared.clone(),
            owner: Owner(user),
            path: path
                .iter()
                .map(|(name, part)| (name.into(), part.into()))
                .collect(),
            query,
        })
    }
}

impl Api {
    pub(super) fn part(&self, name: &str) -> Option<&str> {
        self.path.get(name).map(String::as_str)
    }

    pub(super) fn id(&self, name: &str) -> ApiResult<Uuid> {
        let id = self.part(name).unwrap_or_default().parse();
        id.map_err(|_| Refusal::invalid(format!("the id of a {name} is a UUID")))
    }

    /// The thread's id, on a route that has one.
    pub(super) fn thread_id(&self) -> ApiResult<Option<Uuid>> {
        self.part("thread").map(|_| self.id("thread")).transpose()
    }

    pub(super) async fn thread(&self) -> ApiResult<Thread> {
        Thread::find(&self.shared, &self.owner, self.id("thread")?).await
    }

    pub(super) fn param(&self, name: &str) -> Option<&str> {
        let found = self.query.iter().rfind(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }

    /// A list that is sent as a repeated parameter, with commas, or as JSON.
    pub(super) fn params(&self, name: &str) -> Vec<String> {
        let mut all = Vec::new();
        for (_, value) in self.query.iter().filter(|(key, _)| key == name) {
            let parts = || value.split(',').map(str::to_owned).collect();
            all.extend(serde_json::from_str::<Vec<String>>(value).unwrap_or_else(|_| parts()));
        }
        all.retain(|value| !value.is_empty());
        all
    }

    pub(super) fn flag(&self, name: &str) -> ApiResult<bool> {
        match self.param(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("" | "0" | "false") => Ok(false),
            Some("1" | "true") => Ok(true),
            Some(_) => Err(Refusal::invalid(format!("{name}: expected true or false"))),
        }
    }

    pub(super) fn number(&self, name: &str) -> ApiResult<Option<usize>> {
        let number = self.param(name).map(str::parse).transpose();
        number.map_err(|_| Refusal::invalid(format!("{name}: expected a whole number")))
    }

    /// Counts a response that stays open. Call it before anything is stored.
    pub(super) fn open(&self) -> ApiResult<OpenResponse> {
        let permit = self
            .shared
            .open_streams
            .open(&self.owner, &self.shared.settings.limits)?;
        Ok(OpenResponse::new(self.shared.clone(), permit))
    }
}

/// A request's JSON. No body counts as an empty object.
pub(super) struct Body(pub(super) Value);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let read = timeout(BODY_TIMEOUT, Bytes::from_request(request, state)).await;
        let read = read.map_err(|_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body took more than a minute",
            )
        })?;
        let bytes = read.map_err(|cause| Refusal::new(cause.status(), cause.body_text()))?;
        if bytes.is_empty() {
            return Ok(Self(json!({})));
        }
        let json = serde_json::from_slice(&bytes);
        json.map(Self)
            .map_err(|cause| Refusal::invalid(format!("the body cannot be read as JSON: {cause}")))
    }
}

impl Body {
    pub(super) fn read<T: DeserializeOwned>(self) -> ApiResult<T> {
        wire::read(self.0)
    }

    /// Reads a part of the fields, and leaves them for another reading.
    pub(super) fn peek<T: DeserializeOwned>(&self) -> ApiResult<T> {
        wire::read(self.0.clone())
    }
}
