//! Common wiring that delivers a field, and so must compile. The runs show that it does deliver.

use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
struct Sheet {
    left: Option<u32>,
    right: Option<u32>,
    sum: Option<u32>,
    #[reducer(add)]
    rounds: u32,
}

#[node(Sheet -> left)]
fn left() -> u32 {
    1
}

#[node(Sheet -> right, rounds)]
fn right() -> (u32, u32) {
    (2, 1)
}

#[node(Sheet -> sum)]
fn add(left: &u32, right: &u32) -> u32 {
    left + right
}

fn idle(_: &Sheet) {}

#[node(Sheet => bool)]
fn is_enough(rounds: &u32) -> bool {
    *rounds >= 2
}

/// Declares each graph, and a test that its output is 3.
macro_rules! deliver {
    ($($test:ident { $($body:tt)* })*) => {$(
        #[tokio::test]
        async fn $test() {
            graph! { #[outputs(sum)] Shape<Sheet> { $($body)* } }
            assert_eq!(Shape::new().call(()).await.unwrap(), 3);
        }
    )*};
}

deliver! {
    plain_nodes_between {
        nodes { left, idle, right, add }
        START -> left -> idle -> right -> add -> END;
    }
    a_join_of_branches_of_different_lengths {
        nodes { left, idle, right, add }
        START -> [left, idle]; idle -> right; [left, right] -> add -> END;
    }
    branches_of_one_length_that_meet_without_a_join {
        nodes { left, right, add }
        START -> [left, right]; left -> add; right -> add; add -> END;
    }
    a_sibling_of_the_step_before {
        nodes { left, right, add }
        START -> [left, right]; left -> END; right -> add -> END;
    }
    a_loop_beside_a_sibling_of_its_first_round {
        nodes { left, right, add }
        START -> [left, right]; left -> END;
        right -> if is_enough { add } else { right }; add -> END;
    }
    alternatives_that_all_set_it {
        nodes { left, also_left = left, right, add }
        START -> right -> if is_enough { left } else { also_left };
        left -> add; also_left -> add; add -> END;
    }
    a_deferred_node_after_a_longer_branch {
        nodes { left, idle, right, #[defer] add }
        START -> [left, idle]; left -> add -> END;
        idle -> right -> if is_enough { END } else { right };
    }
    an_output_of_one_of_several_branches {
        nodes { left, right, idle, add }
        START -> [left, idle]; idle -> END; left -> right -> add -> END;
    }
    a_fork_and_a_join_in_each_arm_of_a_loop {
        nodes { idle, left, right, add }
        START -> idle -> if is_enough { [right, left] } else { [left, right] };
        [left, right] -> add -> if is_enough { END } else { idle };
    }
    a_worker_that_is_sure_to_be_sent {
        nodes { send_left, right, add }
        START -> send_left(1); send_left -> right -> add -> END;
    }
}

#[node(Sheet -> left)]
fn send_left(#[payload] value: u32) -> u32 {
    value
}
