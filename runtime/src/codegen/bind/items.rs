//! What the struct and the node enum of every graph have in common.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, de::Error};

use crate::{
    engine::graph::{NodeName, cache::NodeCache},
    state::GraphState,
};

/// A graph's value nodes and cached results, which its clones share.
pub struct GraphData<Values>(Arc<(Values, NodeCache)>);

impl<Values> GraphData<Values> {
    pub fn new(values: Values) -> Self {
        Self(Arc::new((values, NodeCache::default())))
    }

    #[inline]
    pub fn values(&self) -> &Values {
        &self.0.0
    }

    pub fn cache(&self) -> &NodeCache {
        &self.0.1
    }
}

impl<Values> Clone for GraphData<Values> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Zero, but it compiles only if `S` is a state. It is the array length for [`IfCompiles`].
///
/// If a check of the derive failed, `PlainKeys` is an error. So is this call then, and rustc says
/// no more about it.
pub const fn is_state<S: GraphState>() -> <S::PlainKeys as Naming<usize>>::Type {
    0
}

/// Gives a type a name that depends on `Self`, so that rustc takes a bound on it to be generic.
pub trait Naming<T> {
    type Type;
}

impl<T, Any> Naming<T> for Any {
    type Type = T;
}

/// `T`, unless the array's length fails to compile. Then it is an error, about whose uses rustc
/// says no more.
pub trait IfCompiles<T> {
    type Type;
}

impl<T> IfCompiles<T> for [(); 0] {
    type Type = T;
}

/// The `Deserialize` of a node enum. `names` are listed in the error for an unknown one.
pub fn deserialize_node<'de, N: NodeName, D: Deserializer<'de>>(
    deserializer: D,
    names: &'static [&'static str],
) -> Result<N, D::Error> {
    let name = String::deserialize(deserializer)?;
    N::from_name(&name).ok_or_else(|| D::Error::unknown_variant(&name, names))
}

/// The last arm of the `match` on a node's index, which is never reached because indexes come from
/// the graph's own tables.
pub fn no_such_node<T>(node: usize) -> T {
    unreachable!("the graph has no node number {node}")
}
