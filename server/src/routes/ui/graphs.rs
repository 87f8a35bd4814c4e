//! The graphs, with what the page makes its forms from.

use axum::Json;
use serde_json::{Value, json};
use stategraph::json::JsonApp;
use uuid::Uuid;

use crate::{
    base::refusal::{ApiResult, Refusal},
    routes::api::Api,
};

/// The app with the name in the parameter `graph`.
pub(super) fn named(api: &Api) -> ApiResult<&JsonApp> {
    let name = api.param("graph").unwrap_or_default();
    let app = api.shared.apps.get(name);
    app.ok_or_else(|| Refusal::not_found("graph", format_args!("{name:?}")))
}

pub(in crate::routes) async fn list(api: Api) -> ApiResult<Json<Vec<Value>>> {
    // No route makes a thread with such an id, so its state is the default.
    let unused = format!("{}/unused", Uuid::nil());
    let mut graphs = Vec::new();
    for (name, app) in &api.shared.apps {
        let outline = app.outline();
        let inputs = outline.inputs();
        let is_input = |field: &&str| inputs.iter().any(|(input, _)| input == field);
        // The defaults only hint at the fields' types, so a state that has none in JSON does no harm.
        let defaults = app.state(&unused, None).await.ok();
        graphs.push(json!({
            "name": name,
            "messages": outline.messages_field().filter(is_input),
            "input_schema": app.input_schema(),
            "state_schema": app.state_schema(),
            "fields": Vec::from_iter(inputs.iter().map(|(field, _)| field)),
            "defaults": defaults.map(|state| state.values),
            "context_schema": app.context_schema(),
        }));
    }
    Ok(Json(graphs))
}
