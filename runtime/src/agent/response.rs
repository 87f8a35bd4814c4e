//! Has a run end with a typed value.

use std::{error::Error, fmt, future::ready};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    marks::{REMINDERS, RESPONSE_REMINDER},
    middleware::{Flow, Middleware, ModelCall, NextModel, Turn},
    tool::{Tool, ToolOutput},
    transcript::{current_run, stored_count},
};
use crate::{
    error::NodeError,
    message::{HasMessages, Message},
    model::{ModelReply, ResponseSchema, ToolChoice, ToolSpec, typed::ObjectSchema},
};

const NAME: &str = "final_answer";
const MAX_REMINDERS: usize = 2;

type Parse<S> = dyn Fn(&str) -> serde_json::Result<<S as crate::GraphState>::Update> + Send + Sync;

/// The middleware that asks for the typed response, and reminds a model that gives none.
pub(super) enum TypedResponse<S: HasMessages, C> {
    /// The model calls this tool, which writes the response and ends the run.
    ByTool(Tool<S, C>),
    /// The model's text is the response, as JSON in this schema.
    Native(ResponseSchema, Box<Parse<S>>),
}

impl<S: HasMessages, C> TypedResponse<S, C> {
    pub(super) fn by_tool<T: DeserializeOwned + JsonSchema + 'static>(
        write: impl Fn(T) -> S::Update + Send + Sync + 'static,
    ) -> Self {
        let ObjectSchema { schema, read } = ObjectSchema::new();
        let description = "Gives your final answer. Call it once, when you are done.";
        let spec = ToolSpec::with_schema(NAME, description, schema);
        let accept =
            move |answer, _| ready(Ok(ToolOutput::text("Accepted.").with_update(write(answer))));
        Self::ByTool(Tool::reading(spec, read, accept).ends_run())
    }

    pub(super) fn native<T: DeserializeOwned + JsonSchema + 'static>(
        write: impl Fn(T) -> S::Update + Send + Sync + 'static,
    ) -> Self {
        let ObjectSchema { schema, read } = ObjectSchema::new();
        let parse = move |text: &str| read(text).map(&write);
        Self::Native(ResponseSchema::with_schema(NAME, schema), Box::new(parse))
    }

    /// The response in a reply that calls no tool, or what to tell the model.
    fn read(&self, reply: &Message) -> Result<S::Update, String> {
        match self {
            Self::ByTool(_) => Err(format!("Give your answer by calling `{NAME}`.")),
            Self::Native(_, parse) => parse(&reply.text()).map_err(|error| {
                format!(
                    "Your answer does not fit the schema: {error}. Give it again, as JSON only."
                )
            }),
        }
    }
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for TypedResponse<S, C> {
    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, S, C>,
        next: NextModel<'_, S, C>,
    ) -> Result<ModelReply, NodeError> {
        let call = call.map_request(|request| match self {
            Self::ByTool(_) => request.with_tool_choice(ToolChoice::Required),
            Self::Native(schema, _) => request.with_response_schema(schema.clone()),
        });
        next.run(call).await
    }

    async fn after_model(
        &self,
        turn: &mut Turn<'_, S, C>,
        reply: &mut Message,
    ) -> Result<(), NodeError> {
        if turn.flow != Flow::Continue || reply.tool_calls().next().is_some() {
            return Ok(());
        }
        let given = reminders(turn.messages());
        match self.read(reply) {
            Ok(update) => turn.write(update),
            Err(advice) if given >= MAX_REMINDERS => return Err(NoResponse(advice).into()),
            Err(advice) => {
                let reminder = Message::user(advice)
                    .with_source(RESPONSE_REMINDER)
                    .with_metadata(REMINDERS, given + 1);
                turn.write(S::update_messages(reminder));
                turn.ask_again();
            }
        }
        Ok(())
    }
}

/// How many reminders this run has had.
fn reminders(messages: &[Message]) -> usize {
    current_run(messages)
        .iter()
        .rev()
        .find_map(|message| stored_count(message, REMINDERS))
        .unwrap_or_default()
}

/// The model gave no typed response, even after two reminders. Find it with `downcast_ref` on the
/// run's error.
#[derive(Clone, Debug)]
pub struct NoResponse(String);

impl fmt::Display for NoResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the model gave no typed response after {MAX_REMINDERS} reminders; the next would be: \
             {}",
            self.0
        )
    }
}

impl Error for NoResponse {}
