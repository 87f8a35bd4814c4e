//! Checks answers against a thread's open questions, and lets the clock give its own.

use std::collections::HashMap;

use crate::{
    engine::ctx::{
        answer::{Answer, QuestionTypes},
        question::PendingQuestion,
    },
    error::{Error, ErrorKind},
    storage::{
        record::{Fact, Note, journal::Journal},
        runs::enqueue::unknown_question,
    },
};

/// The notes that store `answers`, which were given at the time `as_of_ms`.
pub(super) fn answer_notes(
    journal: &Journal,
    answers: &[Answer],
    types: &QuestionTypes,
    as_of_ms: u64,
) -> Result<Vec<Note>, Error> {
    let mut open = HashMap::new();
    for asked in journal.open_questions() {
        open.insert(asked.question.id.as_str(), asked);
    }
    let mut notes = Vec::with_capacity(answers.len());
    for answer in answers {
        let id = answer.id.clone();
        let asked = open
            .remove(id.as_str())
            .ok_or_else(|| unknown_question(&id))?;
        if asked
            .question
            .due_ms
            .is_some_and(|due_ms| due_ms <= as_of_ms)
        {
            let message = format!(
                "the deadline of the question {id:?} has passed, or will have after the answer's \
                 delay, so the run goes on without an answer"
            );
            return Err(Error::new(ErrorKind::UnknownQuestion, message));
        }
        let answer = answer.check(&PendingQuestion::new(asked.question), types)?;
        let fact = Fact::Answered {
            task: asked.task,
            id,
            answer,
        };
        notes.push(Note {
            path: asked.path,
            fact,
        });
    }
    Ok(notes)
}

/// The notes that fire the timers which are due at the time `as_of_ms`.
pub(super) fn timer_notes(journal: &Journal, as_of_ms: u64) -> Vec<Note> {
    let due = journal
        .open_timers()
        .filter(|(due_ms, _)| *due_ms <= as_of_ms);
    let notes = due.map(|(_, open)| Note {
        path: open.path,
        fact: Fact::Fired {
            task: open.task,
            id: open.question.id.clone(),
        },
    });
    notes.collect()
}

/// The questions that a call does away with: those that were withdrawn, and unless it `resumes`, the
/// open ones.
pub(super) fn dropped_questions(journal: &Journal, resumes: bool) -> Vec<PendingQuestion> {
    let mut dropped = Vec::new();
    if !resumes {
        let open = journal.open_questions();
        dropped.extend(open.iter().map(|open| PendingQuestion::new(open.question)));
    }
    let withdrawn = journal.withdrawn_questions();
    dropped.extend(withdrawn.into_iter().map(PendingQuestion::new));
    dropped
}
