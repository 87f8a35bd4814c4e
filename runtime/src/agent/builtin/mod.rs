//! The middleware that ships with the library.

pub(super) mod approval;
pub(super) mod clear;
pub(super) mod fallback;
pub(super) mod limit;
pub(super) mod retry;
pub(super) mod size;
pub(super) mod summarization;
pub(super) mod trim;
