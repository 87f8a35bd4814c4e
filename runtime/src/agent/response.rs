//! Has a run end with a typed value.

use std::{error::Error, fmt, future::ready};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    ending::{is_paused, is_refused},
    marks::{REMINDERS, RESPONSE_REMINDER},
    middleware::{Flow, Middleware, ModelCall, NextModel, Turn},
    tool::{Tool, ToolOutput},
    transcript::{current_run, stored_count},
};
use crate::{
    error::NodeError,
    message::{HasMessages, Message},
    model::{
        ModelReply, ResponseSchema, ToolChoice, ToolSpec, fault::ReplyFault, typed::ObjectSchema,
    },
};

const NAME: &str = "final_answer";
const MAX_REMINDERS: usize = 2;

type Parse<S> =
    dyn Fn(&Message) -> Result<<S as crate::GraphState>::Update, ReplyFault> + Send + Sync;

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
        let shape = ObjectSchema::new();
        let schema = ResponseSchema::with_schema(NAME, shape.schema.clone());
        let parse = move |reply: &Message| shape.answer_in(reply).map(&write);
        Self::Native(schema, Box::new(parse))
    }

    /// Whether the tool node deals with `reply`. It must not get to accept the response in one that
    /// was cut off or refused.
    fn is_for_tools(&self, reply: &Message) -> bool {
        if is_refused(reply) {
            return false;
        }
        let mut calls = reply.tool_calls();
        let has_response = matches!(self, Self::ByTool(_))
            && calls.any(|call| call.name() == NAME && !call.is_cut_off());
        if has_response {
            return matches!(
                ReplyFault::of_ending(reply),
                None | Some(ReplyFault::Paused)
            );
        }
        reply.tool_calls().next().is_some()
    }

    /// The response in a reply that is not for the tool node. The error is `None` if the reply
    /// only lacks the call.
    fn read(&self, reply: &Message) -> Result<S::Update, Option<ReplyFault>> {
        match self {
            Self::ByTool(_) => Err(ReplyFault::of_ending(reply)),
            Self::Native(_, parse) => parse(reply).map_err(Some),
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
        if turn.flow != Flow::Continue || self.is_for_tools(reply) || is_paused(reply) {
            return Ok(());
        }
        let given = reminders(turn.messages());
        match self.read(reply) {
            Ok(update) => turn.write(update),
            Err(fault) if given >= MAX_REMINDERS => {
                let fault = match fault {
                    Some(fault) => fault.to_string(),
                    None => format!("the model did not call `{NAME}`"),
                };
                return Err(NoResponse(fault).into());
            }
            Err(fault) => {
                let advice = match fault {
                    Some(fault) => fault.advice(),
                    None => format!("Give your answer by calling `{NAME}`."),
                };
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
            "the model gave no typed response after {MAX_REMINDERS} reminders: {}",
            self.0
        )
    }
}

impl Error for NoResponse {}
