//! The equations as the runtime's `codegen::check::tables` reads them.

use super::dataflow::{Dataflow, Hop, HopKind};

/// The bytes of a table with these numbers.
pub fn table(numbers: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for number in numbers {
        bytes.extend_from_slice(&(number as u32).to_le_bytes());
    }
    bytes
}

impl Dataflow {
    pub fn gate_table(&self) -> Vec<u8> {
        let gates = self.gates.iter();
        table(gates.flat_map(|gate| [gate.is_meet.into(), gate.operands.len()]))
    }

    pub fn operand_table(&self) -> Vec<u8> {
        table(self.gates.iter().flat_map(|gate| gate.operands.clone()))
    }
}

/// `END` is the node after `start`.
pub fn hop_table(hops: &[Hop], start: usize) -> Vec<u8> {
    table(hops.iter().flat_map(|hop| {
        let kind = match hop.kind {
            HopKind::Always | HopKind::Join(_) => 0,
            HopKind::Chosen => 1,
            HopKind::NoItems => 2,
            HopKind::Unfilled => 3,
        };
        [hop.from, hop.to.unwrap_or(start + 1), kind, hop.value]
    }))
}
