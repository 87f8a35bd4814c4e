//! What every request passes: the checks of its host and origin, its span, and its metrics.

use std::{net::IpAddr, sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderName, HeaderValue, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};
use tracing::{Instrument, field::Empty};

use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        settings::Settings,
        shared::Shared,
    },
    wire::search::NEXT_PAGE,
};

/// Probes come by a machine's own address, and learn nothing.
const PROBES: [&str; 2] = ["/ok", "/ready"];

pub(super) fn cors(settings: &Settings) -> CorsLayer {
    let origins = settings
        .origins
        .iter()
        .filter_map(|origin| origin.parse().ok());
    CorsLayer::new()
        .allow_origin(origins.collect::<Vec<HeaderValue>>())
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .allow_credentials(true)
        .expose_headers([
            header::CONTENT_LOCATION,
            header::LOCATION,
            header::RETRY_AFTER,
            HeaderName::from_static(NEXT_PAGE),
        ])
        .max_age(std::time::Duration::from_mins(10))
}

pub(super) async fn guard(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("", MatchedPath::as_str);
    // Labels must be few, and a client can make methods up.
    let method = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    let method = method
        .into_iter()
        .find(|known| request.method() == *known)
        .unwrap_or("other");
    let span = tracing::info_span!(
        target: "stategraph_server",
        "request",
        method,
        route,
        run = Empty,
        status = Empty
    );

    let mut response = match check_sender(&shared.settings, &request) {
        // A task of its own does not stop halfway if the client leaves.
        Ok(()) => match shared
            .tasks
            .spawn(next.run(request).instrument(span.clone()))
            .await
        {
            Ok(response) => response,
            Err(panic) => Refusal::internal(panic).into_response(),
        },
        Err(refusal) => refusal.into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    let status = response.status().as_u16();
    span.record("status", status);
    shared
        .metrics
        .count_request(method, route, status, began.elapsed());
    response
}

/// A page on another site can make a browser send requests here, under that site's own host name or
/// with its origin. CORS alone would only hide the answers.
fn check_sender(settings: &Settings, request: &Request) -> ApiResult<()> {
    if PROBES.contains(&request.uri().path()) {
        return Ok(());
    }
    let text = |name| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or("?"))
    };
    let authority = text(header::HOST).or(request.uri().authority().map(Authority::as_str));
    // Only a request from within the program has none.
    if let Some(authority) = authority
        && !authority
            .parse()
            .is_ok_and(|authority: Authority| is_listed(settings, authority.host()))
    {
        return Err(Refusal::forbidden(format!(
            "the host {authority:?} is not this server's; list it with `allow_host`"
        )));
    }
    let Some(origin) = text(header::ORIGIN) else {
        return Ok(());
    };
    let is_own = origin
        .split_once("://")
        .is_some_and(|(_, rest)| Some(rest) == authority);
    if is_own || settings.origins.iter().any(|listed| listed == origin) {
        return Ok(());
    }
    Err(Refusal::forbidden(format!(
        "the origin {origin:?} may not use this server; list it with `allow_origin`"
    )))
}

/// No other site can go by an address, so only names have to be listed.
fn is_listed(settings: &Settings, host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    is_address || host == "localhost" || settings.hosts.contains(&host)
}
