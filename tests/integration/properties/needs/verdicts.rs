//! Runs the check that rustc evaluates, on tables that are made as `graph!` makes them.

use stategraph::{
    __private::{Dataflow, Flow, Port, Role, Table, Uses, Wiring},
    prelude::*,
};

use super::{
    super::analysis::{self, hop_table, table},
    marked_graph::{FIELDS, MarkedGraph, Marks, Reader, Writes},
};

/// More than the values of any random graph.
const VALUES: usize = 200;

fn leak<T>(items: impl IntoIterator<Item = T>) -> &'static [T] {
    Vec::from_iter(items).leak()
}

fn uses(writes: &Writes) -> Uses {
    let fields = writes.iter();
    Uses::All(leak(
        fields.map(|&(index, is_certain)| Uses::Field { index, is_certain }),
    ))
}

/// A graph in which every node needs `field`, and which has it as its output.
fn wiring(graph: &MarkedGraph, field: usize) -> &'static Wiring {
    let port = |index| Port {
        index,
        is_some: Some(|_| true),
        is_required: true,
    };
    let flows = graph.roles().iter().map(|role| Flow {
        reads: uses(&vec![(field, true)]),
        writes: match &role.handler {
            Some(handler) => Uses::Either(Box::leak(Box::new([uses(&role.writes), uses(handler)]))),
            None => uses(&role.writes),
        },
    });
    Box::leak(Box::new(Wiring {
        topology: graph.topology(),
        declared: leak(0..graph.roles().len()),
        arrows: &[],
        values: &[],
        schema: Marks::SCHEMA,
        flows: leak(flows),
        inputs: leak((0..FIELDS).filter(|&it| graph.is_input(it)).map(port)),
        outputs: leak([port(field)]),
    }))
}

/// For each reader, the compile error that it gets if it alone needs `field`.
pub fn verdicts(graph: &MarkedGraph, field: usize) -> Vec<(Reader, Option<String>)> {
    let start = graph.roles().len();
    let equations = analysis::Dataflow::of(graph.shape(), true);
    let needing = Flow {
        reads: uses(&vec![(field, true)]),
        writes: Uses::NONE,
    };
    let unchecked = Dataflow {
        wiring: wiring(graph, field),
        gates: Table::new(equations.gate_table().leak()),
        operands: Table::new(equations.operand_table().leak()),
        nodes: Table::new(&[]),
        attached: Table::new(&[]),
        functions: leak([
            (Role::Router, "router", needing),
            (Role::Handler, "handler", needing),
        ]),
        at_end: None,
        hops: Table::new(hop_table(&equations.hops, start).leak()),
        endings: Table::new(hop_table(&equations.endings, start).leak()),
    };

    let mut checks = vec![(
        Reader::End,
        Dataflow {
            at_end: equations.at_end,
            ..unchecked
        },
    )];
    for (node, before) in equations.before {
        let role = graph.roles().get(node);
        let attached = |function| Dataflow {
            attached: Table::new(table([node, before, function]).leak()),
            ..unchecked
        };
        if role.is_some() {
            let nodes = Table::new(table([node, before]).leak());
            checks.push((Reader::Node(node), Dataflow { nodes, ..unchecked }));
        }
        if graph.has_router(node) {
            checks.push((Reader::Router(node), attached(0)));
        }
        if role.is_some_and(|role| role.handler.is_some()) {
            checks.push((Reader::Handler(node), attached(1)));
        }
    }
    let verdict = |(reader, check): (Reader, Dataflow)| {
        let unmet = check.unmet::<VALUES>();
        (reader, unmet.map(|unmet| unmet.text.as_str().to_owned()))
    };
    checks.into_iter().map(verdict).collect()
}
