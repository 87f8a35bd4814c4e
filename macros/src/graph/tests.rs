use proc_macro2::TokenStream;

use super::expand;
use crate::mutate::assert_never_panics;

const SAMPLES: [&str; 4] = [
    r#"
    /// Answers a customer.
    #[allow(endless_loop, dead_code, reason = "a sample")]
    #[removed(review -> reply, audit -> END)]
    pub Support<Chat, Services> -> Verdict {
        nodes {
            #[retry(attempts = 3, backoff = 250ms, factor = 2, when = is_transient)] #[timeout(1.5s)] classify,
            #[cache(ttl = 5m, capacity = 8, key = topic)] #[on_error(apologize)] reply = answers::reply,
            #[alias(search, lookup)] #[defer] #[input(down)] #[output(up)] research: Research<Chat>,
        }
        START -> classify -> [reply, research];
        reply -> if satisfied { END(Verdict::Good) } else if !stuck { reply } else { [] };
        research -> match { Some(Found { count, .. }) if count > 0 => END, _ => { END(Verdict::Bad) } };
    }"#,
    "
    impl<S: HasMessages, C, const N: usize> MapReduce<S, C> where C: Clone {
        nodes { plan = plan::<S>, #[allow(parallel_writes)] map, r#loop, left, right, reduce: \
     Reduce<S, { N }> }
        START -> match entry { 0 | 1 => plan, _ => END };
        plan -> match split { items => [map(each items.iter().cloned()), map(1), r#loop] };
        r#loop -> [left, right] -> reduce -> END;
        map -> END;
    }",
    "
    #[inputs(topic, r#type)] #[outputs(report, topic)]
    impl<Sub: Graph<State = Job>> Research<Job> {
        nodes { steps::plan, #[allow(unset_fields)] search, #[defer] write, fetch: Fetcher, sub: Sub }
        START -> [plan, search] -> sub -> match pages { pages => [fetch(each pages), write] };
        fetch -> END;
        write -> if is_done { END } else { sub };
    }",
    "Tiny<State> { nodes { a, b } START -> [a, b] -> END; }",
];

#[test]
fn mutated_graphs_expand_or_fail_cleanly() {
    let samples = SAMPLES.map(|sample| sample.parse::<TokenStream>().unwrap());
    assert_never_panics(&samples, 1600, expand, |output| {
        syn::parse2::<syn::File>(output).is_ok()
    });
}

#[test]
fn each_mistake_in_an_attribute_gives_one_error() {
    for (on_graph, on_node, advice) in [
        ("#[removed]", "", "each with its successor"),
        ("#[removed(old ->)]", "", "say where a thread"),
        ("#[removed(old -> [a, b])]", "", "say where a thread"),
        ("#[removed(old -> a b)]", "", "each with its successor"),
        ("#[removed(old -> START)]", "", "one of the graph's nodes"),
        ("#[removed(old -> work)]", "", "takes a payload"),
        ("#[removed(END -> a)]", "", "reserved name"),
        ("#[remove(old -> a)]", "", "did you mean `#[removed]`"),
        ("#[alias(old)]", "", "belongs on a node"),
        ("#[non_exhaustive(nodes)]", "", "takes no arguments"),
        ("", "#[removed]", "belongs on the graph"),
        ("", "#[alias = \"old\"]", "used to have"),
        ("", "#[alias(\"old\")]", "has no quotes"),
        ("", "#[alias(a)]", "is still a node"),
        ("#[removed(old -> END)]", "#[alias(old)]", "declared twice"),
    ] {
        let graph = format!(
            "{on_graph} Flow<S> {{ nodes {{ {on_node} a, work }} START -> a -> work(1); work -> \
             END; }}"
        );
        let output = expand(graph.parse().unwrap()).to_string();
        assert_eq!(output.matches("compile_error").count(), 1, "{graph}");
        assert!(output.contains(advice), "{graph} gives {}", &output[..300]);
    }
}

#[test]
fn the_spelling_tells_a_type_from_a_function() {
    for (entry, is_refused) in [
        ("a = Research", true),
        ("a = graphs::Research<S, C>", true),
        ("a = G", true),
        ("a: steps::reply", true),
        ("a, Research", true),
        ("a = Research::step", false),
        ("a = Research::<S>::step::<C>", false),
        ("a = <Research as Steps>::step", false),
        ("a = HANDLER", false),
        ("a: steps::Reply", false),
        ("a: pick!(reply)", false),
    ] {
        let output = expand(
            format!("Flow<S> {{ nodes {{ {entry} }} START -> a -> END; }}")
                .parse()
                .unwrap(),
        );
        let count = |text| output.to_string().matches(text).count();
        assert_eq!(
            (count("compile_error"), count("is spelt like")),
            (is_refused.into(), is_refused.into()),
            "{entry}"
        );
    }
}

#[test]
fn a_rejected_graph_still_defines_its_types() {
    for broken in [
        "Flow { nodes { a } }",
        "Flow<S>",
        "Flow<S> { a -> ; }",
        "Flow<S> { nodes { a, a, 1 } END -> b; }",
    ] {
        let output = expand(broken.parse().unwrap()).to_string();
        for item in [
            "compile_error",
            "struct Flow",
            "enum FlowNode",
            "fn new",
            "Graph for Flow",
        ] {
            assert!(output.contains(item), "`{broken}` gives no `{item}`");
        }
    }
}
