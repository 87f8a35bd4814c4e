//! What the code from `graph!`, `#[node]`, `#[derive(GraphState)]` and `writes!` names in the
//! runtime. `#[tool]` has `agent::__private`. Neither is public API.

pub use serde;

pub use crate::{
    codegen::{
        bind::{
            access::Access,
            arguments::Absent,
            context::{WithContext, WithoutContext},
            crossing::{OtherState, StateProbe},
            declared::{field_of, one_for_each, produced},
            failure::{FunctionReturn, NotAReport, NotAResult, node_result},
            field::{
                AddsMessages, Extends, FieldInfo, Flag, Folds, FoldsOther, HasField, ItemsOf, No,
                NotAnOption, OneOrMoreMessages, OptionProbe, Replaces, Yes,
            },
            function::Resolver,
            items::{GraphData, IfCompiles, Naming, deserialize_node, is_state, no_such_node},
            listed::{Listed, Maybe, Unlisted, listed_field},
            payload::takes_payload,
            result::{cache_key, returns_update},
            route::{IfCondition, converted, node_or_handler, returned_route, without_match},
            router::{RouterProbe, router_result},
            value::Description,
        },
        check::{
            conflict::Writers,
            tables::{Dataflow, Role, Table, fail},
        },
        precompiled::precompiled,
    },
    engine::{
        ctx::Ctx,
        executor::subgraph::Start,
        graph::{
            Graph, Job, NodeName,
            cache::NodeCache,
            node_types::NodeTypes,
            policy::{Caching, Policy, Retry},
            slot::Slot,
            targets::Targets,
            topology::{Exits, Former, JoinSpec, NodeSpec, Removed, START, Topology},
            wiring::{Arrow, OUTSIDE, Wiring},
        },
    },
    error::NodeError,
    message::{HasMessages, IntoMessageOps, Message, MessageOp, reducer::MessageOpsVia},
    state::{
        GraphState,
        encoding::{deserialize_update, serialize_update},
        field::{Checked, is_clone_and_default, is_thread_safe, plain, reduced},
        field_codec::{Codec, SerdeCodec, Skipped},
        flow::{Flow, Port, Uses},
        graph_state::{Lens, Visitor},
        items::IntoItems,
        output::{NoRoute, NodeOutput, Returned},
        produced::Declaration,
        reducers::{Reducer, custom::reduce_with},
        schema::{FieldSpec, Schema, Storage},
        version::{ConvertUpdate, ConvertsFrom, Upgrade, upgrade, version_of},
        write_set::{AnyField, Field, FieldName, FieldSet, MayWrite, WriteSet, use_update_only},
        writes::{Writes, clone_write, clone_writes},
    },
    util::{codec::Blob, id::hash_text},
};

/// The built-in reducers, and the traits of the types that each fits.
pub mod reducers {
    pub use crate::{
        message::reducer::{MessageList, add_messages},
        state::reducers::{
            collections::{List, Map, Set, append, merge, union},
            scalars::{Extremes, Number, Ordered, add, max, max_optional, min, min_optional},
        },
    };
}

/// Short names for trees of fields. Spelt out, three fields in a `Result` would set off
/// `clippy::type_complexity`.
pub mod field_lists {
    pub type Fields1<const A: u64> = super::Field<A>;

    macro_rules! lists {
        ($($name:ident = $left:ident<$($l:ident),*> + $right:ident<$($r:ident),*>;)*) => {$(
            pub type $name<$(const $l: u64,)* $(const $r: u64),*> =
                ($left<$($l),*>, $right<$($r),*>);
        )*};
    }

    lists! {
        Fields2 = Fields1<A> + Fields1<B>;
        Fields3 = Fields1<A> + Fields2<B, C>;
        Fields4 = Fields2<A, B> + Fields2<C, D>;
        Fields5 = Fields2<A, B> + Fields3<C, D, E>;
        Fields6 = Fields3<A, B, C> + Fields3<D, E, F>;
        Fields7 = Fields3<A, B, C> + Fields4<D, E, F, G>;
        Fields8 = Fields4<A, B, C, D> + Fields4<E, F, G, H>;
    }
}

/// `T`, written so that generated code can give it another span.
pub type Same<T> = T;

/// Gives a type a second name. A bound on that name is blamed on the method call, not on its
/// receiver.
pub trait Is<T> {}

impl<T> Is<T> for T {}
