//! The page and its files. They are part of the binary, and hold nothing of any user's.

use axum::{
    extract::{Path, RawQuery},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use stategraph::json::Timeline;

use crate::{
    base::refusal::{ApiResult, Refusal},
    routes::api::Api,
};

/// The page may load only its own files, parse no markup but the diagram, and be shown in no frame.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types diagram";

macro_rules! own_files {
    ($($name:literal),* $(,)?) => {
        [
            ("inspector.js", Timeline::SCRIPT),
            ("inspector.css", Timeline::STYLE),
            $(($name, include_str!(concat!("../../../ui/", $name)))),*
        ]
    };
}

const FILES: &[(&str, &str)] = &own_files![
    "address.js",
    "branch.js",
    "cards.js",
    "chat.js",
    "composer.js",
    "conversation.js",
    "draft.js",
    "form.js",
    "inbox.js",
    "listing.js",
    "main.js",
    "page.css",
    "question.js",
    "schema.js",
    "server.js",
    "sidebar.js",
    "sign-in.js",
    "stage.js",
    "thread.js",
];

/// A browser cannot add a key to its first request. So a refusal has the page too, which then asks
/// for the key.
pub(in crate::routes) async fn page(user: ApiResult<Api>) -> Response {
    let status = user.map_or_else(|refusal| refusal.status, |_| StatusCode::OK);
    let policy = [(header::CONTENT_SECURITY_POLICY, POLICY)];
    (status, policy, Html(include_str!("../../../ui/page.html"))).into_response()
}

/// The page names its files by relative addresses, which a closing slash would mislead.
pub(in crate::routes) async fn without_slash(RawQuery(query): RawQuery) -> Redirect {
    Redirect::temporary(&format!("../ui?{}", query.unwrap_or_default()))
}

pub(in crate::routes) async fn file(Path(name): Path<String>) -> ApiResult<Response> {
    let found = FILES.iter().find(|(known, _)| *known == name);
    let (_, text) = found.ok_or_else(|| Refusal::not_found("file", &name))?;
    let content_type = if name.ends_with(".css") {
        "text/css; charset=utf-8"
    } else {
        "text/javascript; charset=utf-8"
    };
    Ok(([(header::CONTENT_TYPE, content_type)], *text).into_response())
}
