//! The sources and metadata keys with which an agent marks its messages, so that it needs no field
//! in the state. All of these names are stored.

/// The source of a summary.
pub(super) const SUMMARIZATION: &str = "summarization";
/// The source of a reminder to give a typed response.
pub(super) const RESPONSE_REMINDER: &str = "response_reminder";

/// On such a reminder: its number in the run, since a summary may take the earlier ones away.
pub(super) const REMINDERS: &str = "stategraph.reminders";
/// On the result of a call that was refused as unknown or malformed.
pub(super) const INVALID_CALL: &str = "stategraph.invalid_call";
/// On a reply: how many rounds right before it had only invalid calls. The count is stored because
/// a summary may take those rounds away.
pub(super) const INVALID_ROUNDS: &str = "stategraph.invalid_rounds";
/// On a message that `Summarization::keep_transcript` left in place: the summary of the
/// conversation up to and including it.
pub(super) const SUMMARY: &str = "stategraph.summary";
/// On a reply that the provider paused: its number among those in a row.
pub(super) const PAUSED_TURNS: &str = "stategraph.paused_turns";
/// On a result after which an agent stops, and on the last message if `after_agent` has hidden that
/// result.
pub(super) const ENDS_RUN: &str = "stategraph.ends_run";
/// On a reply or a summary: how many calls there have been, under the name of each limit's counter.
pub(super) const CALL_COUNTS: &str = "stategraph.call_counts";
