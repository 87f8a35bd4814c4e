use stategraph::prelude::*;

#[derive(GraphState, Clone, Default)]
struct Chat {
    #[reducer(add)]
    turns: u32,
    topic: String,
}

fn classify(_: &Chat) -> ChatUpdate {
    Chat::update().topic("billing")
}

graph! { Triage<Chat> { nodes { classify } START -> classify -> END; } }

graph! {
    Support<Chat> {
        nodes { triage: Triage }
        START -> triage -> END;
    }
}

fn main() {
    let app = Support::new(Triage::new()).with_checkpointer(Memory::new());
    let _ = app.with_interrupt_before(Support::TRIAGE.inside(TriageNode::Classify));
}
