//! The procedural macros of `stategraph`. Depend on that crate, which re-exports them.

mod crate_path;
mod errors;
mod graph;
mod key;
mod listed_field;
#[cfg(test)]
mod mutate;
mod node;
#[cfg(test)]
mod promises;
mod state;
mod tokens;
mod tool;
mod types;
mod writes;

use proc_macro::TokenStream;

/// Makes a struct the state of a graph, and defines the update type that its nodes return.
///
/// ```
/// use stategraph::prelude::*;
///
/// #[derive(GraphState, Clone, Default)]
/// struct Chat {
///     #[reducer(add_messages)]
///     messages: Vec<Message>,
///     #[reducer(add)]
///     turns: u32,
///     topic: String,
/// }
///
/// let update: ChatUpdate = Chat::update().messages(Message::user("Hi")).turns(1).topic("billing");
///
/// let mut chat = Chat::default();
/// chat.apply(update)?;
/// assert_eq!((chat.messages.len(), chat.turns), (1, 1));
/// # Ok::<(), stategraph::Error>(())
/// ```
///
/// The struct has named fields and is `Clone + Default + Send + Sync`. Each stored field is
/// `Serialize` and `Deserialize`; the struct need not be.
///
/// For `Chat` the derive defines `ChatUpdate` with a setter for each field, `Chat::update()`, and
/// `Chat::update_only()` for [`writes!`]. A state with an `add_messages` field also implements
/// `HasMessages`.
///
/// # Reducers
///
/// A field without a reducer takes the last value written. A reducer folds each write into the
/// field, so that tasks which run side by side can all write to it. The setter `overwrite_<field>`
/// goes around it.
///
/// | `#[reducer(..)]` | Field | A write |
/// |---|---|---|
/// | `add_messages` | `Vec<Message>` | appends, replaces or removes by id |
/// | `add` | integer, float, `Duration` | is added; overflow is an error |
/// | `append` | `Vec`, `VecDeque`, `String` | is appended |
/// | `merge` | `HashMap`, `BTreeMap`, `serde_json::Map` | inserts its entries |
/// | `union` | `HashSet`, `BTreeSet` | inserts its items |
/// | `min`, `max` | any `PartialOrd`, or an `Option` of one | is kept if it is less, or greater |
/// | `path::to::function` | any `T` | goes to `fn(&mut T, T)`, which may return `Result<(), E>` |
///
/// Your own function takes two options. `update = Type` changes its second argument. `replay`
/// stores the writes instead of the whole value after each, and runs the function again on loading,
/// so it must be deterministic.
///
/// # Serde attributes
///
/// | Attribute | Effect |
/// |---|---|
/// | `rename`, `rename_all` | the name under which a field is stored |
/// | `alias` | a name under which it used to be stored |
/// | `default`, `default = "path"` | its value while nothing is stored for it |
/// | `skip`, `skip_serializing`, `skip_deserializing` | never stored, and reset on every call |
/// | `with`, `serialize_with`, `deserialize_with` | encodes the field, and every write of the field's type |
/// | `flatten` | a compile error |
///
/// The others affect only serde's own derives.
///
/// # Changing a state that has threads
///
/// | `#[state(..)]` on the struct | Effect |
/// |---|---|
/// | `removed(field, "stored-name")` | drops what threads have stored for these fields |
/// | `version = 2` | the version that is stored with each thread; 1 by default |
/// | `from = ChatV1` | loads earlier threads as that state, and converts them with `From` or `TryFrom` |
/// | `writes = function` | converts the updates of a begun step, where they do not follow from that conversion |
#[proc_macro_derive(GraphState, attributes(reducer, serde, state))]
pub fn derive_graph_state(input: TokenStream) -> TokenStream {
    state::expand(input.into()).into()
}

/// Makes a function, sync or async, a tool that a model can call. List it in `tools![..]`.
///
/// The doc comment is the tool's description, and each argument may have one too, beside
/// `#[serde(..)]` and `#[schemars(..)]` attributes. The function stays an ordinary one.
///
/// | In the signature | Meaning |
/// |---|---|
/// | `name: T`, `name: &T` | an argument from the model; `T` is `Deserialize + JsonSchema` |
/// | `runtime: ToolRuntime<State, Context>` | hidden from the model; leave out the types that you do not need |
/// | `-> T` | any `Serialize`; a string reaches the model as it is, and all else as JSON |
/// | `-> ToolOutput<State>` | a result with an update of the state |
/// | `-> Result<_, E>` | either of these; an error goes to the model as an error result |
///
/// `#[tool(name = "..")]` sets the name that the model sees. With `#[tool(ends_run)]`, an agent
/// stops once the tool has succeeded. The `agent` module has an example.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::expand(options.into(), item.into()).into()
}

/// The type of an update that may write only the listed fields, besides those that have a reducer.
///
/// Two nodes that can share a step must not both write a field without a reducer. A node that
/// returns the plain update type may write any; with `writes!` it says which, and `graph!` can see
/// that the two do not collide. Build the value from `update_only()`.
///
/// ```
/// use stategraph::prelude::*;
///
/// #[derive(GraphState, Clone, Default)]
/// struct Chat {
///     topic: String,
///     summary: String,
///     #[reducer(add)]
///     turns: u32,
/// }
///
/// fn classify(_: &Chat) -> writes!(Chat: topic) {
///     Chat::update_only().topic("billing").turns(1) // `.summary(..)` would not compile
/// }
///
/// fn count(_: &Chat) -> writes!(Chat) {
///     Chat::update_only().turns(1)
/// }
/// ```
///
/// The order of the fields does not matter.
#[proc_macro]
pub fn writes(input: TokenStream) -> TokenStream {
    writes::expand(input.into()).into()
}

#[doc = include_str!("node.md")]
#[proc_macro_attribute]
pub fn node(declaration: TokenStream, item: TokenStream) -> TokenStream {
    node::expand(declaration.into(), item.into()).into()
}

#[doc = include_str!("graph.md")]
#[proc_macro]
pub fn graph(input: TokenStream) -> TokenStream {
    graph::expand(input.into()).into()
}
