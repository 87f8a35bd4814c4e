//! Answers, and how they are checked against their questions.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{
    question::{Asked, PendingQuestion, Question, read_answer, read_question},
    ready::{AskText, AskYesNo},
};
use crate::{
    error::{Error, ErrorKind},
    limits::MAX_VALUE_DEPTH,
    storage::{catalog::run::StoredAnswer, record::StoredQuestion},
    util::{codec, codec::Blob, panic::catch},
};

/// An answer and the id of its question, for [`Thread::answer`](crate::Thread::answer). It
/// deserializes from `{"id", "value"}`, as the arguments of [`Answer::json`].
#[derive(Clone)]
#[must_use = "an answer does nothing until it is given to `Thread::answer`"]
pub struct Answer {
    pub(crate) id: String,
    value: AnswerValue,
}

/// An answer as it is stored, or why it is refused.
type Checked = Result<Blob, Error>;

#[derive(Clone)]
enum AnswerValue {
    Typed(Arc<dyn Fn(&PendingQuestion) -> Checked + Send + Sync>),
    Json(Value),
    /// Its question accepted it when it was queued.
    Stored(Blob),
}

impl Answer {
    /// Answers the `Q` with the id `question`.
    pub fn new<Q: Question>(question: impl Into<String>, answer: Q::Answer) -> Self {
        Self {
            id: question.into(),
            value: AnswerValue::Typed(Arc::new(move |asked| accept::<Q>(asked, &answer))),
        }
    }

    /// Answers the question with the id `question`, whatever its type, with JSON from outside. The
    /// app checks it against that type, which it must know from
    /// [`App::with_question`](crate::App::with_question) unless it is [`AskText`] or [`AskYesNo`].
    pub fn json(question: impl Into<String>, answer: Value) -> Self {
        Self {
            id: question.into(),
            value: AnswerValue::Json(answer),
        }
    }

    pub(crate) fn stored(stored: StoredAnswer) -> Self {
        Self {
            id: stored.id,
            value: AnswerValue::Stored(stored.answer),
        }
    }

    /// The answer as it is stored, if `asked` accepts it.
    pub(crate) fn check(&self, asked: &PendingQuestion, known: &QuestionTypes) -> Checked {
        match &self.value {
            AnswerValue::Typed(accept) => accept(asked),
            AnswerValue::Stored(answer) => {
                known.check_stored(&asked.stored, Some(answer))?;
                Ok(answer.clone())
            }
            AnswerValue::Json(json) => {
                let advice =
                    "the app cannot check JSON for it; add its type with `App::with_question`";
                let known = known
                    .find(asked.name())
                    .ok_or_else(|| invalid(asked, advice))?;
                (known.accept_json)(asked, json)
            }
        }
    }
}

impl<Q: Question> Asked<Q> {
    /// The answer to this very question, for [`Thread::answer`](crate::Thread::answer).
    pub fn answer(&self, answer: Q::Answer) -> Answer {
        Answer::new::<Q>(self.question_id(), answer)
    }
}

impl<'de> Deserialize<'de> for Answer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "Answer", deny_unknown_fields)]
        struct Fields {
            id: String,
            value: Value,
        }
        Fields::deserialize(deserializer).map(|Fields { id, value }| Self::json(id, value))
    }
}

/// What [`Thread::answer`](crate::Thread::answer) takes: an [`Answer`], or any list of them. Only
/// this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an answer that names its question",
    label = "expected an `Answer`, or a list of them",
    note = "make one from the question, as in `pause.question::<MyQuestion>()?.answer(value)`"
)]
pub trait IntoAnswers {
    #[doc(hidden)]
    fn into_answers(self) -> Vec<Answer>;
}

#[diagnostic::do_not_recommend]
impl IntoAnswers for Answer {
    fn into_answers(self) -> Vec<Answer> {
        vec![self]
    }
}

#[diagnostic::do_not_recommend]
impl<I: IntoIterator<Item = Answer>> IntoAnswers for I {
    fn into_answers(self) -> Vec<Answer> {
        self.into_iter().collect()
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer")
            .field("question", &self.id)
            .finish_non_exhaustive()
    }
}

/// What can be done with a type of question, given only its name.
#[derive(Clone)]
struct QuestionType {
    name: &'static str,
    accept_json: fn(&PendingQuestion, &Value) -> Checked,
    check_stored: fn(&StoredQuestion, Option<&Blob>) -> Result<(), Error>,
}

/// The question types whose answers an app can take as JSON, and which it checks on loading.
#[derive(Clone, Default)]
pub(crate) struct QuestionTypes(Vec<QuestionType>);

impl QuestionTypes {
    /// The types that every app knows.
    pub(crate) fn ready() -> Self {
        let mut types = Self::default();
        types.add::<AskText>();
        types.add::<AskYesNo>();
        types
    }

    pub(crate) fn add<Q: Question>(&mut self) {
        self.0.push(QuestionType {
            name: Q::NAME,
            accept_json: |asked, json| {
                let answer =
                    Deserialize::deserialize(json).map_err(|cause| invalid(asked, cause))?;
                accept::<Q>(asked, &answer)
            },
            check_stored: |asked, answer| match answer {
                Some(answer) => read_answer::<Q>(answer).map(drop),
                None => read_question::<Q>(&asked.value).map(drop),
            },
        });
    }

    fn find(&self, name: &str) -> Option<&QuestionType> {
        self.0.iter().find(|known| known.name == name)
    }

    /// Reads a stored question, or its answer if it has one. Returns false if its type is not
    /// known.
    pub(crate) fn check_stored(
        &self,
        asked: &StoredQuestion,
        answer: Option<&Blob>,
    ) -> Result<bool, Error> {
        // Neither a sleep nor the clock's answer has a type.
        if asked.is_sleep() || answer.is_some_and(|answer| answer.0.is_empty()) {
            return Ok(true);
        }
        let Some(known) = self.find(&asked.name) else {
            return Ok(false);
        };
        (known.check_stored)(asked, answer)?;
        Ok(true)
    }
}

fn accept<Q: Question>(asked: &PendingQuestion, answer: &Q::Answer) -> Checked {
    if asked.name() != Q::NAME {
        return Err(invalid(
            asked,
            format_args!("this is an answer to a `{}`", Q::NAME),
        ));
    }
    let question = asked.parse::<Q>()?;
    catch("`Question::validate`", || question.validate(answer))?
        .map_err(|reason| invalid(asked, reason))?;
    // The node will put the answer into an update. If that is what is refused, the answer has been
    // used up, so the answer must leave room for the levels that an update adds.
    codec::encode_within("an answer", answer, MAX_VALUE_DEPTH)
}

fn invalid(asked: &PendingQuestion, reason: impl fmt::Display) -> Error {
    let message = format!(
        "the answer was refused, and the `{}` question {} stays open: {reason}",
        asked.name(),
        asked.id()
    );
    Error::new(ErrorKind::InvalidAnswer, message)
}
