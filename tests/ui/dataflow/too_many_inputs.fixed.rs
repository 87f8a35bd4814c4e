use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Form {
    a: u8,
    b: u8,
    c: u8,
    d: u8,
    e: u8,
    f: u8,
    g: u8,
    h: u8,
    i: u8,
    j: u8,
    k: u8,
    rest: (u8, u8),
}

fn check(_: &Form) {}

graph! {
    #[inputs(a, b, c, d, e, f, g, h, i, j, k, rest)]
    Check<Form> {
        nodes { check }
        START -> check -> END;
    }
}

fn main() {}
