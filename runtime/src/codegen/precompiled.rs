//! Generic code that is compiled here, so that each build of a user's crate need not.
//!
//! rustc reuses a dependency's copy of a generic function if that is `#[inline(never)]`. Nothing
//! depends on that but the time of a build, which `benches/build-time` measures.

use std::hint::black_box;

use crate::{
    GraphState,
    engine::{
        batch::{decode_update, encode_update},
        call::CallSettings,
        ctx::question::PendingQuestion,
    },
    message::Message,
    state::encoding::{decode_values, encode_values},
    storage::record::{Checkpoint, journal::Journal},
    util::cloned::cloned,
};

/// The kinds of field that most states have.
#[derive(GraphState, Clone, Default)]
struct UsualFields {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    #[reducer(append)]
    texts: Vec<String>,
    text: String,
    optional_text: Option<String>,
}

/// Nothing calls this. It is exported so that what it names gets compiled.
#[inline(never)]
pub fn precompiled() {
    black_box([
        encode_values::<UsualFields> as *const (),
        decode_values::<UsualFields> as *const (),
        encode_update::<UsualFields> as *const (),
        decode_update::<UsualFields> as *const (),
        cloned::<CallSettings> as *const (),
        cloned::<Checkpoint> as *const (),
        cloned::<Journal> as *const (),
        cloned::<Vec<PendingQuestion>> as *const (),
    ]);
}
