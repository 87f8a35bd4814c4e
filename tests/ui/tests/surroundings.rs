//! A library that declares the same graphs in awkward places. `hygiene.rs` compiles it.
#![deny(warnings, missing_docs, missing_debug_implementations, unreachable_pub, unused_qualifications)]
#![deny(rust_2018_idioms, unused_results, trivial_casts, clippy::pedantic, clippy::nursery)]
#![forbid(unsafe_code)]

/// What the graphs are made of.
#[allow(clippy::pedantic, clippy::nursery, missing_docs)]
pub mod parts {
    use stategraph::prelude::*;

    #[derive(GraphState, Clone, Debug, Default)]
    pub struct Work {
        #[reducer(add)]
        pub total: u32,
        pub topic: String,
        pub note: Option<String>,
    }

    #[derive(Debug)]
    pub struct Value;

    impl Node<Work> for Value {
        type Output = ();

        async fn run(&self, _: &Work, _: &Ctx) -> Result<(), NodeError> {
            Ok(())
        }
    }

    pub async fn plan(_: &Work, _: &Ctx<u8>) -> Result<(WorkUpdate, Vec<u32>), NodeError> {
        Ok((Work::update(), vec![1]))
    }

    pub fn recover(_: NodeError) -> ((), Vec<u32>) {
        ((), Vec::new())
    }

    pub fn count(amount: u32) -> writes!(Work) {
        Work::update_only().total(amount)
    }

    pub fn input(_: &Work) -> WorkUpdate {
        Work::update()
    }

    pub fn output(_: &Work) {}

    pub fn topic(work: &Work) -> &str {
        &work.topic
    }

    pub fn done(work: &Work) -> bool {
        work.total > 1
    }

    pub fn idle<S>(_: &S) {}
}

/// Every form of the syntax, for a `macro_rules!` to pass on in fragments.
macro_rules! graphs {
    ($vis:vis $name:ident, $state:ty, $plan:path, $wait:expr, $items:pat => $sent:expr) => {
        ::stategraph::graph! {
            $vis Inner<$state> -> ::core::primitive::bool {
                nodes { value: crate::parts::Value }
                START -> value -> END(true);
            }
        }

        ::stategraph::graph! {
            /// A graph.
            $vis $name<$state, ::core::primitive::u8> {
                nodes {
                    #[retry(attempts = 2, backoff = $wait)] #[timeout(1s)] #[on_error(crate::parts::recover)]
                    #[cache(ttl = 5m, key = crate::parts::topic)]
                    plan = $plan,
                    count = crate::parts::count,
                    #[input(crate::parts::input)] #[output(crate::parts::output)] #[defer] inner: Inner,
                    job = crate::parts::idle,
                }
                START -> plan -> match { $items => [count(each $sent), job] };
                [count, job] -> inner -> match { ::core::option::Option::Some(true) => END, _ => [] };
                inner -> if crate::parts::done { END } else { plan };
            }
        }

        ::stategraph::graph! {
            $vis impl<S> Generic<S> {
                nodes { state = crate::parts::idle, targets = crate::parts::idle }
                START -> [state, targets] -> END;
            }
        }
    };
}

/// Nodes that name their fields, and a graph of them, for a `macro_rules!` to pass on in fragments.
macro_rules! declared {
    ($state:ty, $read:ident: $argument:ty, $write:ident: $value:ty, $route:ty) => {
        #[::stategraph::node($state -> $write, total? => $route)]
        fn annotate($read: $argument, _ctx: &::stategraph::Ctx) -> ($value, ::core::option::Option<u32>, $route) {
            (::std::borrow::ToOwned::to_owned($read), ::core::option::Option::None, true)
        }

        #[::stategraph::node($state => $route)]
        const fn is_noted($write: $argument) -> $route {
            $write.is_empty()
        }

        ::stategraph::graph! {
            #[inputs($read)]
            #[outputs($write)]
            pub Annotate<$state> {
                nodes { annotate, again = crate::parts::done }
                START -> annotate -> match { true => again, false => END };
                again -> match { _ => END };
                again -> if is_noted { END } else { annotate };
            }
        }
    };
}

/// Nodes that are written out.
pub mod fields {
    use stategraph::{Ctx, NodeError, graph, node};

    use crate::parts::Work;

    /// Sets the note.
    #[node(Work -> note, total => &str)]
    pub async fn write<'a>(topic: &'a String, total: &u32, ctx: &Ctx) -> Result<(String, u32, &'a str), NodeError> {
        ctx.emit(1).await;
        Ok((topic.parse::<u8>()?.to_string(), *total, topic))
    }

    #[node(Work -> total)]
    const fn add(#[payload] amount: usize, _note: &str) -> u32 {
        amount.count_ones()
    }

    /// Does nothing.
    #[node(Work)]
    pub const fn rest() {}

    graph! {
        #[inputs(topic)]
        #[outputs(note, total)]
        pub Noting<Work> {
            nodes { write, add, self::rest }
            START -> write -> match { topic => add(topic.len()) };
            add -> rest -> END;
        }
    }
}

/// Written out, so that lints see the tokens as a user's own.
pub mod direct {
    use stategraph::graph;

    use crate::parts::{Value, Work, count, done, idle, input, output, plan, recover, topic};

    graph! {
        pub Inner<Work> -> bool {
            nodes { value: Value }
            START -> value -> match topic { "a" => END(true), _ => END };
        }
    }

    graph! {
        pub Outer<Work, u8> {
            nodes {
                #[retry] #[timeout(250ms)] #[on_error(recover)] #[cache(key = topic)] plan,
                count,
                idle,
                #[input(input)] #[output(output)] inner: Inner,
            }
            START -> plan -> match { items => [count(each items), count(1), idle] };
            [count, idle] -> inner -> match { Some(_) => END, None => [] };
            inner -> if !done { plan } else { END };
        }
    }

    graph! {
        #[deprecated = "use `Outer`"]
        #[non_exhaustive]
        #[cfg_attr(all(), doc = "Retired.")]
        pub Retired<Work> { nodes { idle } START -> idle -> END; }
    }

    graph! {
        #[cfg(any())]
        pub Absent<Nothing> { nodes { missing } START -> missing -> END; }
    }
}

/// Where nothing is in scope.
#[no_implicit_prelude]
pub mod bare {
    graphs!(pub Outer, crate::parts::Work, crate::parts::plan, 10ms, items => items);
    declared!(crate::parts::Work, topic: &::core::primitive::str, note: ::std::string::String, ::core::primitive::bool);
}

/// Where the usual names mean something else.
#[allow(dead_code, non_camel_case_types, unused_macros)]
pub mod shadowed {
    macro_rules! shadow {
        ($($name:ident)*) => { $(struct $name;)* };
    }

    shadow!(Result Ok Err Option Some None Send Sync Future Clone Copy Default Debug Box Vec Arc Into IntoIterator);
    shadow!(Graph Ctx NodeError PhantomData Duration usize str bool u64 job node state ctx targets update route);

    mod core {}
    mod std {}
    mod serde {}
    mod stategraph {}

    macro_rules! panic {
        () => {};
    }

    graphs!(pub Outer, crate::parts::Work, crate::parts::plan, 10ms, items => items);
    declared!(crate::parts::Work, topic: &::core::primitive::str, note: ::std::string::String, ::core::primitive::bool);
}

/// Declares graphs in its body.
#[must_use]
pub fn in_a_function() -> String {
    graphs!(Outer, parts::Work, parts::plan, 1.5s, items => items);
    let _graphs = (Outer::new(Inner::new(parts::Value)), Generic::<parts::Work>::new());
    <Outer as ::stategraph::Runnable>::diagram().to_mermaid()
}

/// Tools, written out and from a `macro_rules!`.
#[allow(clippy::must_use_candidate, clippy::needless_pass_by_value, clippy::unused_async)]
pub mod tools {
    use stategraph::prelude::{MessagesState, Tool, ToolRuntime, tool, tools};

    /// Adds.
    #[tool]
    pub const fn add(a: u8, #[serde(default)] r#type: &u8) -> u8 {
        a + *r#type
    }

    macro_rules! declare {
        ($name:ident, $argument:ident: $ty:ty, $runtime:ty => $output:ty) => {
            #[doc = concat!("The tool `", stringify!($name), "`.")]
            #[tool]
            pub async fn $name($argument: $ty, runtime: $runtime) -> $output {
                $argument.len() + runtime.state().messages.len()
            }
        };
    }

    declare!(measure, text: &str, ToolRuntime<MessagesState, u8> => usize);

    /// Both.
    pub fn all() -> Vec<Tool<MessagesState, u8>> {
        tools![add, measure]
    }
}
