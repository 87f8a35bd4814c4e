//! Refuses a run from `START` that lacks one of its graph's `#[inputs]`.

use crate::{
    engine::graph::wiring::Wiring,
    error::{Error, ErrorKind},
    state::{GraphState, by_index, flow::Port},
};

/// Where the state comes from that a run's input is applied to. Only an `Option` shows whether it
/// is set, so this decides for the other fields.
#[derive(Clone, Copy)]
pub(crate) enum Beginning {
    /// It has only its defaults.
    Fresh,
    /// An earlier call on the thread has given the inputs that are stored.
    Stored,
    /// It is the parent graph's.
    Shared,
}

/// Checks that `input` writes each input that `state` does not have already.
pub(super) fn check_given<S: GraphState>(
    wiring: &Wiring,
    state: &S,
    input: &S::Update,
    beginning: Beginning,
) -> Result<(), Error> {
    for port in wiring.inputs.iter().filter(|port| port.is_required) {
        let is_kept = match beginning {
            Beginning::Fresh => false,
            Beginning::Stored => wiring.schema.is_stored(port.index),
            Beginning::Shared => true,
        };
        let has_it = is_some(state, port).unwrap_or(is_kept);
        if !has_it && !by_index::is_written::<S>(input, port.index) {
            return Err(missing(wiring, port));
        }
    }
    Ok(())
}

/// Checks that the input, now applied, has not written `None` to an input.
pub(super) fn check_applied<S: GraphState>(wiring: &Wiring, state: &S) -> Result<(), Error> {
    let mut ports = wiring.inputs.iter();
    match ports.find(|port| is_some(state, port) == Some(false)) {
        Some(port) => Err(missing(wiring, port)),
        None => Ok(()),
    }
}

/// `None` for a field that is no `Option`.
fn is_some<S: GraphState>(state: &S, port: &Port) -> Option<bool> {
    let is_some = port.is_some?;
    Some(is_some(by_index::any_value(state, port.index)))
}

#[cold]
fn missing(wiring: &Wiring, port: &Port) -> Error {
    let field = wiring.field_name(port.index);
    let mut nodes = wiring.declared.iter();
    let reader = nodes.find(|&&node| wiring.flows[node].reads.contains(port.index));
    let read_by = reader.map_or(String::new(), |&node| {
        format!(", which `{}` reads", wiring.topology.name_of(node))
    });
    let message = format!(
        "`{}` was started without its input `{field}`{read_by}; write it in the input, or use \
         `call`, which takes all the inputs",
        wiring.topology.name
    );
    Error::new(ErrorKind::MissingInput, message).about_field(field)
}
