//! The errors for a function or a subgraph that does not fit its place, whatever the paths are.

use super::text::ConstString;
use crate::{
    engine::graph::wiring::Wiring,
    state::flow::{PAGE, Uses},
    util::id::hash_text,
};

pub(super) const fn explain_writing_router(name: &str) -> ConstString {
    let mut text = ConstString::EMPTY;
    text.push(&[
        "`",
        name,
        "` is used as a router, which cannot write fields\n",
    ]);
    text.push(&["help: list it in `nodes`, and follow it with `", name]);
    text.push(&[" -> match { .. };`\nhelp: or remove the `-> ..` from its `#[node]`"]);
    text
}

/// The error for an `#[output]` function that needs a field which the subgraph `inside` does not
/// promise, if it needs any such.
pub(super) const fn explain_output_function(
    function: &str,
    reads: &Uses,
    node: &str,
    inside: &Wiring,
) -> Option<ConstString> {
    let mut page = 0;
    while page * PAGE < inside.schema.fields.len() {
        let promised =
            Uses::Listed(inside.inputs).certain(page) | Uses::Listed(inside.outputs).certain(page);
        let lacking = reads.certain(page) & !promised;
        if lacking != 0 {
            let name = inside.field_name(page * PAGE + lacking.trailing_zeros() as usize);
            let mut text = ConstString::EMPTY;
            text.push(&[
                "`",
                function,
                "` needs `",
                name,
                "`, which may not be set when `",
                node,
            ]);
            text.push(&["` ends\nhelp: list it in the `#[outputs(..)]` of `"]);
            text.push(&[
                inside.topology.name,
                "`, if that graph is yours\nhelp: or do without it, by taking `",
                name,
            ]);
            text.push(&[": Option<&..>`"]);
            text.push(&[
                "\nhelp: or, to trust the subgraph, put `#[allow(unset_fields)]` on `",
                node,
                "`",
            ]);
            return Some(text);
        }
        page += 1;
    }
    None
}

/// The error for a field that goes into the subgraph `inside` and comes back to a reducer as a
/// whole, if there is any such.
pub(super) const fn explain_double_count(
    parent: &Wiring,
    node: &str,
    inside: &Wiring,
) -> Option<ConstString> {
    let mut outputs = inside.outputs;
    while let [output, rest @ ..] = outputs {
        outputs = rest;
        if !Uses::Listed(inside.inputs).contains(output.index) {
            continue;
        }
        let own = &inside.schema.fields[output.index];
        let reducer = reducer_of(parent, own.name);
        if !reducer.is_empty() && hash_text(reducer) != hash_text(own.reducer) {
            let mut text = ConstString::EMPTY;
            text.push(&[
                "`",
                own.name,
                "` goes into `",
                node,
                "` and comes back whole, so the ",
            ]);
            text.push(&[
                "reducer in `",
                parent.schema.name,
                "` would take it twice\nhelp: give `",
            ]);
            text.push(&[
                own.name,
                "` the same reducer in `",
                inside.schema.name,
                "`, so that only ",
            ]);
            text.push(&["what is new comes back\nhelp: or use two fields of different names"]);
            return Some(text);
        }
    }
    None
}

/// The name of the field's reducer, or nothing. Constants cannot compare text, only its hash.
const fn reducer_of(wiring: &Wiring, name: &str) -> &'static str {
    let key = hash_text(name);
    let mut fields = wiring.schema.fields;
    while let [field, rest @ ..] = fields {
        if hash_text(field.name) == key {
            return field.reducer;
        }
        fields = rest;
    }
    ""
}
