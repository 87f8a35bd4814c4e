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
/// The struct has named fields, none beginning with `__`, and is
/// `Clone + Default + Send + Sync + 'static`. Each stored field is `Serialize` and `Deserialize`;
/// the struct need not be. It may be generic. The derive then adds the bounds that storage and the
/// built-in reducers need, and you put those that your own reducers need on the struct.
///
/// # Reducers
///
/// A field without a reducer is *plain*: it takes the last value written, and only one task of a
/// step may write it. A reducer folds each write into the field, so that tasks which run side by
/// side can all write to it.
///
/// | `#[reducer(..)]` | Field | The setter takes |
/// |---|---|---|
/// | `add_messages` | `Vec<Message>` | a `Message`, a `MessageOp`, or a list of either |
/// | `add` | integer, float, `Duration` | the field's type |
/// | `append` | `Vec`, `VecDeque`, `String` | an item, or anything that iterates over items |
/// | `merge` | `HashMap`, `BTreeMap`, `serde_json::Map` | a `(key, value)`, or several |
/// | `union` | `HashSet`, `BTreeSet` | an item, or several |
/// | `min`, `max` | `T: PartialOrd`, or `Option<T>` | a `T` |
///
/// - `add_messages` appends, replaces or removes messages by their ids. A message without an id
///   gets a random one, once, before it is stored.
/// - `add` refuses a write that overflows.
/// - `merge` keeps the later value of a key, and is not recursive.
/// - `min` and `max` compare against the field's default too, so the `min` of a `u32` stays 0. In
///   an `Option<T>`, `None` means that nothing was written yet. If an alias hides the `Option`, the
///   setter takes `Some(value)`. NaN loses to every number.
///
/// Where a `String` is expected, also as an item or a key, a `&str` does too. The exception is a
/// field whose type is an alias of `String`: a setter for the field's type takes only a `String`.
///
/// ## Your own reducer
///
/// `#[reducer(path::to::function)]` names a `fn(&mut T, T)`, which may return `Result<(), E>`. A
/// built-in's name always means the built-in, so name your own `add` by a path, such as
/// `self::add`. The field is cloned before your function runs, so that a failed step can be taken
/// back. The built-in reducers need no such clone. There are two options:
///
/// - `update = Type` changes the function's second argument to a type that is `Clone`, `Serialize`
///   and `Deserialize`.
/// - `replay` stores the writes instead of the whole value after each, and runs the function again
///   on loading. **The function must be deterministic, and must not change while such threads
///   exist.**
///
/// `Writes` has an example with both options.
///
/// # Generated items
///
/// For a state `Chat`, these are all the items that the derive adds to your crate:
///
/// - `struct ChatUpdate`, with the struct's visibility. It is `Clone`, `Default`, `Serialize` and
///   `Deserialize`, and also `Debug` and `PartialEq` when the fields are. It has a type parameter
///   that is not API, which [`writes!`] fills in.
/// - A field and a setter of `ChatUpdate` for each field of the state, with that field's
///   visibility. For a plain field, the update holds an `Option`, and a second call of the setter
///   replaces the first. For a field with a reducer, it holds a `Writes`, and calls accumulate.
/// - A setter `overwrite_x` for each field `x` with a reducer. It replaces the field's value, and
///   drops the update's earlier writes to it. Only one task of a step may overwrite a field.
/// - `Chat::update()`, and `Chat::update_only()` for [`writes!`], which both write nothing yet.
/// - The impl of `GraphState`, which has `apply`, `combine` and `into_update`.
/// - The impl of `HasMessages`, if the state has one `add_messages` field, or several of which one
///   is called `messages`.
///
/// `GraphState::Update` shows how an update is serialized.
///
/// # Serde attributes
///
/// For a field with a built-in reducer or `replay`, a checkpoint holds only the write. For any
/// other stored field, and for any field that has `with`, it holds the whole new value.
///
/// - `rename` and `rename_all` give the name under which a field is stored. A separate
///   `deserialize` name counts as an alias.
/// - `alias` gives a name under which the field used to be stored.
/// - `default` and `default = "path"` give the field's value while nothing is stored for it, in
///   place of the one from the struct's `Default`. The second form also works on the struct.
/// - `skip`, `skip_serializing` and `skip_deserializing` each make the field *transient*. It is
///   never stored and needs no serde, and every call starts it from its default.
/// - `with`, `serialize_with` and `deserialize_with` encode the field and each write to it, also a
///   write whose step has not finished. Messages go through them as lists of one. A reducer's
///   `update = Type` goes through them only if it is spelt as the field's type is, and otherwise
///   uses its own `Serialize`.
/// - `flatten` is a compile error.
///
/// The others affect only serde's own derives.
///
/// As in JSON, `Some(None)` in an `Option<Option<T>>` reads back as `None`, and an untagged enum
/// reads back as the first variant that fits. serde cannot read a `u128` or an `i128` inside an
/// untagged or internally tagged enum, so such a value is refused with `ErrorKind::Encode`.
///
/// # Changing a state that has threads
///
/// These go in `#[state(..)]` on the struct:
///
/// - `removed(field, "stored-name")` drops what threads have stored for these fields.
/// - `version = 2` is the version that is stored with each thread. It is 1 by default.
/// - `from = ChatV1` loads earlier threads as that state, and converts them with `From` or
///   `TryFrom`.
/// - `writes = function` names a `fn(ChatV1Update) -> ChatUpdate`. It converts the updates that a
///   thread has stored for an unfinished step, where they do not follow from that conversion.
///
#[doc = include_str!("versions.md")]
#[proc_macro_derive(GraphState, attributes(reducer, serde, state))]
pub fn derive_graph_state(input: TokenStream) -> TokenStream {
    state::expand(input.into()).into()
}

/// Makes a function, sync or async, a tool that a model can call. List it in `tools![..]`.
///
/// The doc comment is the tool's description, and each argument may have one too, beside
/// `#[serde(..)]` and `#[schemars(..)]` attributes. The function stays an ordinary one. Beside
/// it, the macro adds a hidden type of the same name, which `tools!` uses.
///
/// | In the signature | Meaning |
/// |---|---|
/// | `name: T`, `name: &T` | an argument from the model; `T` is `Deserialize + JsonSchema` |
/// | `runtime: ToolRuntime<State, Context>` | hidden from the model; a context alone is `ToolRuntime<(), Context>` |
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
/// The order of the fields does not matter, and an entry may have a `#[cfg(..)]`, as its field may.
/// Fields with a reducer are never listed.
///
/// Only the setters enforce the list. If you assign to the update's fields directly, a collision is
/// found at run time. For `Self` or a state with generic arguments, a misspelt name in the list
/// shows only as an error at the setter.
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
