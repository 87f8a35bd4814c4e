//! Typed questions, as nodes ask them and as callers see them.

use std::{fmt, ops::Deref, time::SystemTime};

use serde::{Serialize, Serializer, de::DeserializeOwned, ser};
use serde_json::Value;

use crate::{
    engine::event::NodePath,
    error::{Error, ErrorKind},
    storage::record::StoredQuestion,
    util::{clock, codec, codec::Blob},
};

/// Something that a node asks with [`Ctx::interrupt`](crate::Ctx::interrupt). It names the type of
/// its answer, so a wrong answer does not compile. [`AskText`](crate::AskText) and
/// [`AskYesNo`](crate::AskYesNo) are ready ones.
///
/// To answer it with JSON from outside, through [`Answer::json`](crate::Answer::json), register the
/// type with [`App::with_question`](crate::App::with_question). The JSON is then parsed and
/// [validated](Self::validate) before anything runs.
///
/// ```
/// use stategraph::prelude::*;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct HowMuch { at_most: u32 }
///
/// impl Question for HowMuch {
///     const NAME: &str = "how_much";
///     type Answer = u32;
///
///     fn validate(&self, answer: &u32) -> Result<(), String> {
///         if *answer <= self.at_most { Ok(()) } else { Err(format!("at most {}", self.at_most)) }
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a question",
    note = "use `AskText::new(text)` for an answer in words, or `AskYesNo::new(text)` for yes or \
            no",
    note = "or implement `Question` for a type of your own, and name the type of its answer there"
)]
pub trait Question: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Tells this kind of question from the graph's others. It is stored, so keep it when you
    /// rename the type. Names that begin with `stategraph.` are ours.
    const NAME: &'static str;

    /// If these fields are named, they alone make two questions equal, and an answer never meets a
    /// question that differs in them.
    #[doc(hidden)]
    const __IDENTIFIED_BY: &'static [&'static str] = &[];

    /// What the node gets back.
    type Answer: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// Checks an answer before it is stored.
    ///
    /// # Errors
    /// The reason to refuse it. The question then stays open.
    fn validate(&self, _answer: &Self::Answer) -> Result<(), String> {
        Ok(())
    }
}

/// A question of any type that waits for its answer. It serializes as
/// `{"id", "name", "path", "value"}`, where the path is a list of nodes and the value is
/// [`to_json`](Self::to_json). One with a deadline also has `"deadline_ms"`, counted from 1970.
#[derive(Clone)]
pub struct PendingQuestion {
    pub(crate) stored: StoredQuestion,
    path: NodePath,
}

impl PendingQuestion {
    pub(crate) fn new(stored: &StoredQuestion) -> Self {
        Self {
            stored: stored.clone(),
            path: NodePath::of(stored.nodes.as_slice()),
        }
    }

    /// What an answer names. Each asking has its own.
    pub fn id(&self) -> &str {
        &self.stored.id
    }

    /// The [`Question::NAME`] of its type.
    pub fn name(&self) -> &str {
        &self.stored.name
    }

    /// The node that asks, through any subgraphs.
    pub fn path(&self) -> &NodePath {
        &self.path
    }

    /// From when on answers are refused, if it was asked with
    /// [`interrupt_timeout`](crate::Ctx::interrupt_timeout).
    pub fn deadline(&self) -> Option<SystemTime> {
        self.stored.due_ms.map(clock::from_ms)
    }

    /// The question as JSON, to show without knowing its type.
    ///
    /// # Errors
    /// If the stored question is damaged.
    pub fn to_json(&self) -> Result<Value, Error> {
        codec::to_json("a question", &self.stored.value)
    }

    /// The question as a `Q`.
    ///
    /// # Errors
    /// [`ErrorKind::UnknownQuestion`] if it is of another type, and [`ErrorKind::GraphChanged`] if
    /// `Q` has changed so that it no longer reads what was asked.
    pub fn parse<Q: Question>(&self) -> Result<Asked<Q>, Error> {
        if self.name() != Q::NAME {
            let message = format!(
                "the pending question is a `{}`, not a `{}`",
                self.name(),
                Q::NAME
            );
            return Err(Error::new(ErrorKind::UnknownQuestion, message));
        }
        Ok(Asked {
            id: self.id().to_owned(),
            question: read_question(&self.stored.value)?,
        })
    }
}

impl Serialize for PendingQuestion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use ser::SerializeStruct;
        let mut question = serializer.serialize_struct(
            "PendingQuestion",
            4 + usize::from(self.stored.due_ms.is_some()),
        )?;
        question.serialize_field("id", self.id())?;
        question.serialize_field("name", self.name())?;
        question.serialize_field("path", self.path())?;
        question.serialize_field("value", &self.to_json().map_err(ser::Error::custom)?)?;
        if let Some(due_ms) = self.stored.due_ms {
            question.serialize_field("deadline_ms", &due_ms)?;
        }
        question.end()
    }
}

impl fmt::Debug for PendingQuestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut question = f.debug_struct("PendingQuestion");
        question
            .field("id", &self.id())
            .field("name", &self.name())
            .field("path", self.path());
        question
            .field(
                "value",
                &format_args!("{}", self.to_json().unwrap_or_default()),
            )
            .finish()
    }
}

/// A pending question of the type `Q`, to which it dereferences.
#[derive(Clone, Debug)]
pub struct Asked<Q> {
    id: String,
    question: Q,
}

impl<Q: Question> Asked<Q> {
    /// What an answer names. It is not called `id`, which would hide a method of `Q`.
    pub fn question_id(&self) -> &str {
        &self.id
    }
}

impl<Q> Deref for Asked<Q> {
    type Target = Q;

    fn deref(&self) -> &Q {
        &self.question
    }
}

pub(in crate::engine) fn read_question<Q: Question>(stored: &Blob) -> Result<Q, Error> {
    codec::decode("a question", stored).map_err(|error| changed("the pending", Q::NAME, error))
}

pub(in crate::engine) fn read_answer<Q: Question>(stored: &Blob) -> Result<Q::Answer, Error> {
    codec::decode("an answer", stored)
        .map_err(|error| changed("the stored answer to the", Q::NAME, error))
}

fn changed(which: &str, name: &str, error: Error) -> Error {
    error.of_changed_type(format!(
        "{which} `{name}` question does not fit its type; have the type read the old values, as \
         with `#[serde(default)]`, or give the question a new `NAME`, so that a resume asks it \
         again"
    ))
}
