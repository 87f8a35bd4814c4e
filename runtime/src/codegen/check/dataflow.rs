//! The check, at compile time, that each needed field is set before it is read.

use super::{
    explain::explain,
    misuse::{explain_double_count, explain_output_function, explain_writing_router},
    tables::{Dataflow, Reader, Role, Unmet},
};
use crate::state::flow::{FieldBits, PAGE, Uses, bit};

impl Dataflow {
    /// The first unmet need. `VALUES` is greater than the number of values, and those beyond have
    /// every field.
    pub const fn unmet<const VALUES: usize>(&self) -> Option<Unmet> {
        if let Some(unmet) = self.misused_function() {
            return Some(unmet);
        }
        let mut page = 0;
        while page * PAGE < self.wiring.schema.fields.len() {
            if self.has_needs(page) {
                let values = self.solve::<VALUES>(page);
                if let Some((reader, lacking)) = self.first_unmet(page, &values) {
                    let field = page * PAGE + lacking.trailing_zeros() as usize;
                    return Some(explain(self, reader, field, &values));
                }
            }
            page += 1;
        }
        None
    }

    /// Finds a router that writes, or a subgraph that does not fit its way out.
    const fn misused_function(&self) -> Option<Unmet> {
        let mut function = 0;
        while function < self.functions.len() {
            let (role, name, flow) = &self.functions[function];
            let text = match role {
                Role::Router if !matches!(flow.writes, Uses::All([])) => {
                    Some(explain_writing_router(name))
                }
                Role::Output(inside) => {
                    let [node, ..] = self.attached.row(self.first_use(function));
                    explain_output_function(name, &flow.reads, self.name(node), inside)
                }
                Role::Value(Some(inside)) => explain_double_count(self.wiring, name, inside),
                _ => None,
            };
            if let Some(text) = text {
                let site = self.hops.len() + self.first_use(function);
                return Some(Unmet { site, text });
            }
            function += 1;
        }
        None
    }

    /// The first row of `attached` that has the function.
    const fn first_use(&self, function: usize) -> usize {
        let mut row = 0;
        while self.attached.row(row)[2] != function {
            row += 1;
        }
        row
    }

    /// Most graphs need nothing, and are done once this has said so.
    const fn has_needs(&self, page: usize) -> bool {
        let mut needs = Uses::Listed(self.wiring.outputs).certain(page);
        let mut flows = self.wiring.flows;
        while let [flow, rest @ ..] = flows {
            needs |= flow.reads.certain(page);
            flows = rest;
        }
        let mut functions = self.functions;
        while let [(_, _, flow), rest @ ..] = functions {
            needs |= flow.reads.certain(page);
            functions = rest;
        }
        needs != 0
    }

    /// Only these stay set. Any other field is lost when a run is resumed or a subgraph retried.
    const fn stored_fields(&self, page: usize) -> FieldBits {
        let schema = self.wiring.schema;
        let mut stored = FieldBits::MAX;
        let mut field = 0;
        while schema.has_transient && field < schema.fields.len() {
            if !schema.is_stored(field) {
                stored &= !bit(field, page);
            }
            field += 1;
        }
        stored
    }

    /// The greatest solution: each gate begins with every field, and loses those that it must.
    const fn solve<const VALUES: usize>(&self, page: usize) -> [FieldBits; VALUES] {
        let mut values = [FieldBits::MAX; VALUES];
        let stored = self.stored_fields(page);
        let mut node = 0;
        while node < self.start() {
            values[node] = self.wiring.flows[node].writes.certain(page) & stored;
            node += 1;
        }
        values[self.start()] = Uses::Listed(self.wiring.inputs).certain(page) & stored;
        let start = self.start();
        let gates = self.gates.len();
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            let mut gate = 0;
            let mut operand = 0;
            while gate < gates {
                let [is_meet, count] = self.gates.row(gate);
                let mut fields = if is_meet == 1 { FieldBits::MAX } else { 0 };
                let end = operand + count;
                while operand < end {
                    let [value] = self.operands.row(operand);
                    if is_meet == 1 {
                        fields &= values[value];
                    } else {
                        fields |= values[value];
                    }
                    operand += 1;
                }
                gate += 1;
                let value = start + gate;
                has_changed |= fields != values[value];
                values[value] = fields;
            }
        }
        values
    }

    /// The first reader that lacks fields of `page`, with those fields.
    const fn first_unmet(&self, page: usize, values: &[FieldBits]) -> Option<(Reader, FieldBits)> {
        let mut row = 0;
        while row < self.nodes.len() {
            let [node, before] = self.nodes.row(row);
            let lacking = self.wiring.flows[node].reads.certain(page) & !values[before];
            if lacking != 0 {
                return Some((Reader::Node(node), lacking));
            }
            row += 1;
        }
        let mut row = 0;
        while row < self.attached.len() {
            let [node, before, function] = self.attached.row(row);
            let (role, _, flow) = &self.functions[function];
            let set = match role {
                Role::Router => values[before] | values[node],
                Role::Handler => values[before],
                Role::Output(_) | Role::Value(_) => FieldBits::MAX,
            };
            let lacking = flow.reads.certain(page) & !set;
            if lacking != 0 {
                return Some((Reader::Attached(row), lacking));
            }
            row += 1;
        }
        let Some(at_end) = self.at_end else {
            return None;
        };
        let mut place = 0;
        while place < self.wiring.outputs.len() {
            let port = &self.wiring.outputs[place];
            let lacking = bit(port.index, page) & !values[at_end];
            if port.is_some.is_some() && lacking != 0 {
                return Some((Reader::Output(place), lacking));
            }
            place += 1;
        }
        None
    }
}
