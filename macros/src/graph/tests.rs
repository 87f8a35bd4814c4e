use proc_macro2::TokenStream;

use super::expand;
use crate::mutate::assert_never_panics;

const SAMPLES: [&str; 3] = [
    r#"
    /// Answers a customer.
    #[allow(endless_loop, dead_code, reason = "a sample")]
    pub Support<Chat, Services> -> Verdict {
        nodes {
            #[retry(attempts = 3, backoff = 250ms, factor = 2, when = is_transient)] #[timeout(1.5s)] classify,
            #[cache(ttl = 5m, capacity = 8, key = topic)] #[on_error(apologize)] reply = answers::reply,
            #[defer] #[input(down)] #[output(up)] research: Research<Chat>,
        }
        START -> classify -> [reply, research];
        reply -> if satisfied { END(Verdict::Good) } else if !stuck { reply } else { [] };
        research -> match { Some(Found { count, .. }) if count > 0 => END, _ => { END(Verdict::Bad) } };
    }"#,
    "
    impl<S: HasMessages, C, const N: usize> MapReduce<S, C> where C: Clone {
        nodes { plan = plan::<S>, #[allow(parallel_writes)] map, r#loop, left, right, reduce: Reduce<S, { N }> }
        START -> match entry { 0 | 1 => plan, _ => END };
        plan -> match split { items => [map(each items.iter().cloned()), map(1), r#loop] };
        r#loop -> [left, right] -> reduce -> END;
        map -> END;
    }",
    "Tiny<State> { nodes { a, b } START -> [a, b] -> END; }",
];

#[test]
fn mutated_graphs_expand_or_fail_cleanly() {
    let samples = SAMPLES.map(|sample| sample.parse::<TokenStream>().unwrap());
    assert_never_panics(&samples, 1200, expand, |output| syn::parse2::<syn::File>(output).is_ok());
}

#[test]
fn a_rejected_graph_still_defines_its_types() {
    for broken in ["Flow { nodes { a } }", "Flow<S>", "Flow<S> { a -> ; }", "Flow<S> { nodes { a, a, 1 } END -> b; }"] {
        let output = expand(broken.parse().unwrap()).to_string();
        for item in ["compile_error", "struct Flow", "enum FlowNode", "fn new", "Graph for Flow"] {
            assert!(output.contains(item), "`{broken}` gives no `{item}`");
        }
    }
}
