//! A node at a path, a plain node that returns only its route, a value as a worker, and a graph that
//! is generic over a subgraph.

use stategraph::{EndsWith, WorkerNode, node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
struct Mail {
    text: String,
    draft: Option<String>,
    #[reducer(append)]
    log: Vec<String>,
}

mod triage {
    use stategraph::node;

    use super::Mail;

    #[node(Mail -> log)]
    pub fn note(text: &str) -> &str {
        text
    }
}

/// It has the name of a module.
#[node(Mail -> draft)]
fn triage() -> &'static str {
    "draft"
}

graph! {
    Paths<Mail> {
        nodes { self::triage, #[retry] triage::note }
        START -> triage -> note -> END;
    }
}

#[tokio::test]
async fn a_node_at_a_path_is_named_after_its_function() {
    let mail = Paths::new()
        .invoke(Mail::update().text("Hi"))
        .await
        .unwrap();
    assert_eq!(
        (mail.draft.as_deref(), &mail.log[..]),
        (Some("draft"), &["Hi".into()][..])
    );
    assert_eq!(PathsNode::Note.name(), "note");
}

enum Desk {
    Sales,
    Nobody,
}

fn at_once(mail: &Mail) -> &str {
    &mail.text
}

async fn later(mail: &Mail, _: &Ctx) -> Option<usize> {
    mail.text.find('!')
}

async fn fallible(mail: &Mail) -> anyhow::Result<Desk> {
    anyhow::ensure!(mail.text != "boom!", "it broke");
    Ok(Desk::Sales)
}

fn nobody(_: NodeError) -> Desk {
    Desk::Nobody
}

fn sales(_: &Mail) -> MailUpdate {
    Mail::update().log("sales")
}

graph! {
    RouteOnly<Mail> {
        nodes { at_once, later, #[on_error(nobody)] fallible, sales }
        START -> at_once -> match { "" => END, _ => later };
        later -> match { Some(_) => fallible, None => END };
        fallible -> match { Desk::Sales => sales, Desk::Nobody => END };
        sales -> END;
    }
}

#[tokio::test]
async fn a_plain_node_may_return_only_its_route() {
    for (text, reaches_sales) in [("", false), ("Hi", false), ("boom!", false), ("Hi!", true)] {
        let mail = RouteOnly::new()
            .invoke(Mail::update().text(text))
            .await
            .unwrap();
        assert_eq!(mail.log.len(), usize::from(reaches_sales), "{text}");
    }
}

struct Courier(&'static str);

impl WorkerNode<Mail, u32> for Courier {
    type Payload = String;
    type Output = (writes!(Mail), bool);

    async fn run(
        &self,
        mail: &Mail,
        to: String,
        ctx: &Ctx<u32>,
    ) -> Result<Self::Output, NodeError> {
        let line = format!(
            "{} takes {} to {to} for {}",
            self.0,
            mail.text,
            ctx.context()
        );
        Ok((Mail::update_only().log(line), to == "Bob"))
    }
}

graph! {
    Post<Mail, u32> {
        nodes { courier: Courier, sales }
        START -> courier(each ["Ada", "Bob"].map(String::from));
        courier -> match { true => sales, false => END };
        sales -> END;
    }
}

#[tokio::test]
async fn a_value_may_be_a_worker_whose_payloads_are_stored() {
    let memory = Memory::new();
    let thread = || {
        let post = Post::new(Courier("Eve")).with_context(5);
        post.with_checkpointer(memory.clone()).thread("a")
    };
    let run = thread().invoke(Mail::update().text("Hi"));
    assert!(
        run.interrupt_before(PostNode::Courier)
            .await
            .unwrap()
            .paused()
            .is_some()
    );
    let mail = thread().resume().await.unwrap().done().unwrap();
    assert_eq!(
        mail.log,
        [
            "Eve takes Hi to Ada for 5",
            "Eve takes Hi to Bob for 5",
            "sales"
        ]
    );
}

#[node(Mail -> log)]
fn send(draft: &str) -> &str {
    draft
}

graph! {
    impl<Writer: Graph<State = Mail, Context = ()>, Check> Office<Mail>
    where
        Check: Graph<State = Mail, Context = ()> + EndsWith<bool>,
    {
        nodes { writer: Writer, check: Check, send }
        START -> writer -> check -> match { Some(true) => send, _ => END };
        send -> END;
    }
}

graph! {
    #[outputs(draft)]
    FakeWriter<Mail> { nodes { triage } START -> triage -> END; }
}

graph! {
    FakeCheck<Mail> -> bool { nodes {} START -> END(true); }
}

#[tokio::test]
async fn a_graph_may_be_generic_over_its_subgraphs() {
    let office = Office::new(FakeWriter::new(), FakeCheck::new());
    assert_eq!(office.invoke(Mail::update()).await.unwrap().log, ["draft"]);
}
