//! A tool call on its way through the middleware.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use serde_json::{Map, Value};

use crate::{
    agent::{debug::debug_fields, tool::ToolRuntime},
    message::ToolCall,
    model::ToolSpec,
    util::sync::lock,
};

/// One tool call, and all that its tool will be given. Changes to it leave the model's message as
/// it is.
pub struct ToolRequest<S, C = ()> {
    pub(in crate::agent) call: ToolCall,
    pub(in crate::agent) spec: Option<Arc<ToolSpec>>,
    pub(in crate::agent) runtime: ToolRuntime<S, C>,
    /// Text that the tool node puts ahead of the result. Clones share it, so it outlives a request
    /// that ends in an error.
    pub(in crate::agent) preface: Arc<Mutex<Option<String>>>,
}

impl<S, C> ToolRequest<S, C> {
    /// The call.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    /// The tool that is called, unless the model made its name up.
    pub fn spec(&self) -> Option<&ToolSpec> {
        self.spec.as_deref()
    }

    /// The state, and the call's own `Ctx`.
    pub fn runtime(&self) -> &ToolRuntime<S, C> {
        &self.runtime
    }

    /// Has the tool run with other arguments.
    pub fn set_arguments(&mut self, arguments: Map<String, Value>) {
        self.call = ToolCall::new(self.call.id(), self.call.name(), Value::Object(arguments));
    }

    /// Puts `text` ahead of the result, also if that comes from an error. It replaces earlier text.
    pub(in crate::agent) fn preface_result(&self, text: Option<String>) {
        *lock(&self.preface) = text;
    }
}

impl<S, C> Clone for ToolRequest<S, C> {
    fn clone(&self) -> Self {
        Self {
            call: self.call.clone(),
            spec: self.spec.clone(),
            runtime: self.runtime.clone(),
            preface: self.preface.clone(),
        }
    }
}

impl<S, C> fmt::Debug for ToolRequest<S, C> {
    debug_fields!(ToolRequest { call });
}
