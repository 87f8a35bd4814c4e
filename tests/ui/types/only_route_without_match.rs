use stategraph::prelude::*;

fn triage(chat: &MessagesState) -> bool {
    chat.messages.is_empty()
}

graph! {
    Support<MessagesState> {
        nodes { triage }
        START -> triage -> END;
    }
}

fn main() {}
