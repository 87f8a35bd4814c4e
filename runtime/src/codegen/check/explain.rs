//! The words of the error for an unmet need.

use super::{
    path::{Paths, add_ancestors, leads_to},
    tables::{Dataflow, NO_ITEMS, Reader, Role, Unmet},
    text::ConstString,
};
use crate::state::flow::{FieldBits, PAGE, Uses, bit};

const NOT_STORED: &str = "is not stored, so it is `None` again after a pause, a crash or a \
                          subgraph's retry\nhelp: remove its `#[serde(skip)]`, or keep the value \
                          in the graph's context\nhelp: or, if the run is never resumed, put \
                          `#[allow(unset_fields)]` on the graph";

/// `values` is the solution for the page of `field`.
pub(super) const fn explain<const SIZE: usize>(
    graph: &Dataflow,
    reader: Reader,
    field: usize,
    values: &[FieldBits; SIZE],
) -> Unmet {
    let name = graph.wiring.field_name(field);
    let mut text = ConstString::EMPTY;
    let mut is_handler = false;
    let (node, attached) = match reader {
        Reader::Output(place) => return explain_output(graph, place, field, values),
        Reader::Node(node) => {
            text.push(&["`", graph.name(node), "`"]);
            (node, None)
        }
        Reader::Attached(row) => {
            let [node, _, function] = graph.attached.row(row);
            let (role, function, _) = graph.functions[function];
            is_handler = matches!(role, Role::Handler);
            let role = if is_handler {
                "the error handler `"
            } else {
                "the router `"
            };
            text.push(&[role, function, "`"]);
            (node, Some(row))
        }
    };
    let paths = Paths::<SIZE>::to_nodes(graph, values, bit(field, field / PAGE));
    let site = match attached {
        Some(row) => graph.hops.len() + row,
        None => paths.arrival(node),
    };
    if !graph.wiring.schema.is_stored(field) {
        text.push(&[" needs `", name, "`, which ", NOT_STORED]);
        text.push(&[
            "\nhelp: or do without it, by taking `",
            name,
            ": Option<&..>`",
        ]);
        return Unmet { site, text };
    }
    text.push(&[" needs `", name, "`, which may not be set yet"]);
    paths.describe(graph, node, &mut text);

    match writer(graph, field, node) {
        Some(writer) if writer == node && is_handler => {
            text.push(&[
                "\nhelp: a handler runs when its node has failed, so `",
                graph.name(node),
            ]);
            text.push(&["` has set nothing; have an earlier node set it"]);
        }
        Some(setter) if graph.wiring.flows[setter].writes.is_certain(field) => {
            advise_order::<SIZE>(graph, setter, node, &mut text);
        }
        writer => advise_setting(graph, writer, field, &mut text),
    }
    let is_subgraph =
        attached.is_none() && matches!(graph.wiring.flows[node].reads, Uses::Listed(_));
    if is_subgraph {
        text.push(&[
            "\nhelp: or list it as `",
            name,
            "?` in the subgraph's `#[inputs(..)]`",
        ]);
    } else {
        text.push(&[
            "\nhelp: or do without it, by taking `",
            name,
            ": Option<&..>`",
        ]);
    }
    text.push(&["\nhelp: or, if callers give it, list it in this graph's `#[inputs(..)]`"]);
    if Uses::Listed(graph.wiring.inputs).contains(field) {
        text.push(&[" without a `?`"]);
    }
    Unmet { site, text }
}

const fn explain_output<const SIZE: usize>(
    graph: &Dataflow,
    place: usize,
    field: usize,
    values: &[FieldBits; SIZE],
) -> Unmet {
    let name = graph.wiring.field_name(field);
    let site = graph.hops.len() + graph.attached.len() + place;
    let mut text = ConstString::EMPTY;
    text.push(&["the output `", name, "` "]);
    if !graph.wiring.schema.is_stored(field) {
        text.push(&[NOT_STORED]);
        return Unmet { site, text };
    }
    let mut matters = [false; SIZE];
    let mut node = 0;
    while node < graph.start() {
        matters[node] = graph.wiring.flows[node].writes.is_certain(field);
        node += 1;
    }
    add_ancestors(graph, &mut matters);
    let paths = Paths::<SIZE>::to_end(graph, values, bit(field, field / PAGE), &matters);

    text.push(&["may not be set"]);
    paths.describe(graph, graph.end(), &mut text);
    match writer(graph, field, graph.end()) {
        Some(setter) if graph.wiring.flows[setter].writes.is_certain(field) => {
            let setter = graph.name(setter);
            text.push(&[
                "\nhelp: `",
                setter,
                "` sets it, but the run can end without `",
                setter,
            ]);
            match graph.endings.row(paths.arrival(graph.end())) {
                [_, worker, NO_ITEMS, _] => {
                    text.push(&[
                        "`; start it beside the workers, as in `[",
                        graph.name(worker),
                    ]);
                    text.push(&["(each ..), ", setter, "]`, and mark it `#[defer]`"]);
                }
                _ => text.push(&["`; have a node on this path set it too"]),
            }
        }
        writer => advise_setting(graph, writer, field, &mut text),
    }
    text.push(&["\nhelp: or list it as `", name, "?`, to get an `Option`"]);
    Unmet { site, text }
}

/// The node to name in the advice: one that always sets the field if there is any, and rather not
/// the `reader` itself.
const fn writer(graph: &Dataflow, field: usize, reader: usize) -> Option<usize> {
    let mut best = None;
    let mut best_rank = 0;
    let mut declared = graph.wiring.declared;
    while let [node, rest @ ..] = declared {
        declared = rest;
        let writes = &graph.wiring.flows[*node].writes;
        let rank = match (writes.is_certain(field), *node == reader) {
            (true, false) => 3,
            (false, _) if writes.contains(field) => 2,
            (true, true) => 1,
            (false, _) => 0,
        };
        if rank > best_rank {
            best = Some(*node);
            best_rank = rank;
        }
    }
    best
}

/// Says why a node that always sets the field does not help `reader`.
const fn advise_order<const SIZE: usize>(
    graph: &Dataflow,
    setter: usize,
    reader: usize,
    text: &mut ConstString,
) {
    let name = graph.name(setter);
    let is_later = leads_to::<SIZE>(graph, reader, setter);
    let is_earlier = leads_to::<SIZE>(graph, setter, reader);
    text.push(&["\nhelp: `", name, "` sets it, but "]);
    if setter == reader {
        text.push(&["only after reading it; have an earlier node set it"]);
    } else if is_earlier {
        text.push(&[
            "this path does not pass `",
            name,
            "` first; lead it there, or have ",
        ]);
        text.push(&["a node on it set the field too"]);
    } else if is_later {
        text.push(&["runs later; lead the path through `", name, "` first"]);
    } else {
        text.push(&[
            "on another branch; wait for it, with an edge or a join from `",
            name,
        ]);
        text.push(&["` to `", graph.name(reader), "`"]);
    }
}

/// Says how to have the field set, where no node always sets it. `writer` may write it.
const fn advise_setting(
    graph: &Dataflow,
    writer: Option<usize>,
    field: usize,
    text: &mut ConstString,
) {
    let name = graph.wiring.field_name(field);
    let state = graph.wiring.schema.name;
    let Some(writer) = writer else {
        text.push(&[
            "\nhelp: no node is declared to set it; write `#[node(",
            state,
            " -> ",
            name,
        ]);
        text.push(&[")]` on the function that does, or list it in the `#[outputs(..)]` of the "]);
        text.push(&["subgraph that does\nhelp: or, to trust what another node writes, put "]);
        text.push(&["`#[allow(unset_fields)]` on the reader or the graph"]);
        return;
    };
    text.push(&["\nhelp: `", graph.name(writer), "` "]);
    match graph.wiring.flows[writer].writes {
        Uses::Either([own, _]) if own.is_certain(field) => {
            text.push(&[
                "sets it, but its error handler may not; make that a `#[node(",
                state,
            ]);
            text.push(&[" -> ", name, ")]` too"]);
        }
        _ => text.push(&[
            "may write it, but need not; have it always set `",
            name,
            "`\nhelp: or, if a route leads here only when it is set, put \
             `#[allow(unset_fields)]` on the reader",
        ]),
    }
}
