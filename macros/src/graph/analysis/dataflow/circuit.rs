//! Equations over sets of fields, which rustc solves once it knows what each node sets.

/// A set of fields: one of the circuit's leaves, or the result of one of its gates.
pub type Value = usize;

#[derive(Clone, Debug, Default)]
pub struct Gate {
    /// Whether it has the fields that all of its operands have, and not those that any has.
    pub is_meet: bool,
    pub operands: Vec<Value>,
}

/// The values `0..leaves` are given, and the gates follow. Gates may form cycles, and then mean the
/// greatest solution.
pub struct Circuit {
    leaves: usize,
    gates: Vec<Gate>,
    /// The gates in the order of their definition, which is the one in which they are solved.
    order: Vec<Value>,
}

impl Circuit {
    pub fn new(leaves: usize) -> Self {
        Self {
            leaves,
            gates: Vec::new(),
            order: Vec::new(),
        }
    }

    /// Values that can be operands before they are [defined](Self::define).
    pub fn reserve(&mut self, count: usize) -> Vec<Value> {
        let first = self.leaves + self.gates.len();
        self.gates.resize(self.gates.len() + count, Gate::default());
        (first..first + count).collect()
    }

    /// Makes `value` the union of `operands`.
    pub fn define(&mut self, value: Value, operands: Vec<Value>) {
        self.gates[value - self.leaves].operands = distinct(operands);
        self.order.push(value);
    }

    /// The fields that any of `operands` has.
    pub fn any(&mut self, operands: Vec<Value>) -> Value {
        self.gate(false, operands)
    }

    /// The fields that all of `operands` have.
    pub fn all(&mut self, operands: Vec<Value>) -> Value {
        self.gate(true, operands)
    }

    fn gate(&mut self, is_meet: bool, operands: Vec<Value>) -> Value {
        let operands = distinct(operands);
        if let [only] = operands[..] {
            return only;
        }
        let value = self.leaves + self.gates.len();
        self.gates.push(Gate { is_meet, operands });
        self.order.push(value);
        value
    }

    /// The gates that `wanted` depend on, in order. It renumbers `wanted` to match.
    pub fn finish(self, wanted: Vec<&mut Value>) -> Vec<Gate> {
        let mut is_used = vec![false; self.leaves + self.gates.len()];
        let mut pending: Vec<Value> = wanted.iter().map(|value| **value).collect();
        while let Some(value) = pending.pop() {
            if value >= self.leaves && !is_used[value] {
                is_used[value] = true;
                pending.extend(&self.gates[value - self.leaves].operands);
            }
        }
        let mut kept = self.order;
        kept.retain(|&value| is_used[value]);
        let mut renumbered: Vec<Value> = (0..is_used.len()).collect();
        for (position, &value) in kept.iter().enumerate() {
            renumbered[value] = self.leaves + position;
        }
        for value in wanted {
            *value = renumbered[*value];
        }
        let renumber = |value: Value| {
            let gate = &self.gates[value - self.leaves];
            Gate {
                is_meet: gate.is_meet,
                operands: gate.operands.iter().map(|&it| renumbered[it]).collect(),
            }
        };
        kept.into_iter().map(renumber).collect()
    }
}

fn distinct(mut operands: Vec<Value>) -> Vec<Value> {
    operands.sort_unstable();
    operands.dedup();
    operands
}
