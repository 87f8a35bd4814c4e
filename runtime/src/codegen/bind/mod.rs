//! How the code that `graph!` generates calls users' functions and values.
//!
//! A function is resolved in stages: the number of its arguments, each argument, its result. Every
//! stage is a trait of its own, so that every mistake has its own message. A stage hands on
//! function pointers, not bounds: a bound that was repeated would repeat its error.
//!
//! rustc says no more about a type that it could not infer after an error. Several traits here
//! therefore hand a type on through an associated type, so that one mistake gives one error.
//!
//! These type parameters mean the same in every file:
//!
//! | Name | Meaning |
//! |---|---|
//! | `S`, `C` | the graph's state and context |
//! | `Header` | `WithContext` or `WithoutContext`: whether the graph's header names a context |
//! | `Needed` | the context that a function or a value node asks for: `C`, a part of it, or `()` |
//! | `F`, `R` | the user's function, and what it returns |
//! | `V` | the value that is passed beside the state: a payload, an error, writes, or `Absent` |
//! | `P` | the type of a worker's payload, once it is accepted |
//! | `U` | an update |
//! | `How`, `Which`, `Kind` | inferred markers, which keep implementations from overlapping |

pub(crate) mod access;
pub(crate) mod arguments;
pub(crate) mod context;
pub(crate) mod crossing;
pub(crate) mod declared;
pub(crate) mod failure;
pub(crate) mod field;
pub(crate) mod function;
pub(crate) mod items;
pub(crate) mod listed;
pub(crate) mod payload;
pub(crate) mod result;
pub(crate) mod route;
pub(crate) mod route_only;
pub(crate) mod router;
pub(crate) mod subgraph;
pub(crate) mod value;
