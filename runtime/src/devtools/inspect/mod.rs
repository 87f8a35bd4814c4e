//! A thread as one HTML page, and as data for a page that follows it.
//!
//! The data holds what the log holds: each step's writes, and not the state after each. The script
//! folds them.

mod changes;
mod diff;
pub(crate) mod reader;
mod replay;
mod timeline;
mod values;

use crate::util::id::random_text;

/// The module that draws a thread. Its files share one scope, and each uses only those before it.
pub(crate) const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/json.js"),
    include_str!("page/steps.js"),
    include_str!("page/state.js"),
    include_str!("page/value.js"),
    include_str!("page/markdown.js"),
    include_str!("page/messages.js"),
    include_str!("page/transcript.js"),
    include_str!("page/details.js"),
    include_str!("page/graph.js"),
    include_str!("page/timeline.js"),
    include_str!("page/inspector.js"),
    include_str!("page/exports.js"),
);

pub(crate) const STYLE: &str = concat!(
    include_str!("../diagram/svg/style.css"),
    include_str!("page/base.css"),
    include_str!("page/messages.css"),
    include_str!("page/inspector.css"),
);

/// The page that needs no other file. `reading` is a reader's first.
pub(crate) fn page(reading: &str) -> String {
    format!(
        include_str!("page/page.html"),
        nonce = random_text(),
        style = STYLE,
        page_style = include_str!("page/page.css"),
        // With every `<` escaped, no stored text can end the element that holds the data.
        data = reading.replace('<', "\\u003c"),
        script = SCRIPT,
        page_script = include_str!("page/page.js"),
    )
}
