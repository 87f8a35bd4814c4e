//! `#[node]`, `#[inputs]`, `#[outputs]` and `call`. What must not compile is in `ui/dataflow`.

mod calls;
mod forms;
mod routes;
mod shapes;
mod signatures;
mod subgraphs;
mod unset;
