//! What a user tests graphs with: runs that start anywhere, a `Ctx` without a run, and fakes.

mod fakes;
mod go_to;
mod start_at;
mod test_ctx;

use stategraph::prelude::*;

use crate::rig::{Script, Trace, step, work};

enum Desk {
    Billing,
    Experts(Vec<String>),
    Nobody,
}

async fn triage(trace: &Trace, ctx: &Ctx<Script>) -> Result<(writes!(Trace), Desk), NodeError> {
    let desk = match trace.last.as_str() {
        "billing" => Desk::Billing,
        "experts" => Desk::Experts(vec!["ada".into()]),
        _ => Desk::Nobody,
    };
    Ok((step(trace, ctx).await?, desk))
}

graph! {
    Support<Trace, Script> {
        nodes { triage, billing = step, expert = work, reply = step }
        START -> triage -> match {
            Desk::Billing => billing,
            Desk::Experts(names) => expert(each names),
            Desk::Nobody => END,
        };
        billing -> reply -> END;
        expert -> reply;
    }
}

graph! {
    /// `fetch` runs beside `quick`, and `tidy` waits for all the others.
    Branches<Trace, Script> {
        nodes { quick = step, fetch = step, parse = step, meet = step, #[defer] tidy = step }
        START -> [quick, fetch, tidy];
        fetch -> parse;
        [quick, parse] -> meet -> END;
        tidy -> END;
    }
}
