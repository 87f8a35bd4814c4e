//! The keys under which a task's questions and branches are stored.

pub(in crate::engine) const QUESTION: &str = "?";

/// The key of the question with this `number` in `branch`, counted from 1.
pub(crate) fn question_key(branch: &str, number: usize) -> String {
    format!("{branch}{QUESTION}#{number}")
}

/// The stored name of the branch `name` inside the branch `outer`.
pub(crate) fn branch_key(outer: &str, name: &str) -> String {
    // With its length in front, no name can pass for two nested ones.
    format!("{outer}{}:{name}/", name.len())
}
