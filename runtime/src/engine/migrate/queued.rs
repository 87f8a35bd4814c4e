//! Reads the input of a queued run, which an earlier deploy may have stored.

use super::{
    versions::from_earlier,
    writes::{carry_over, convert_writes},
};
use crate::{
    engine::batch::{decode_update, encode_update},
    error::{Error, ErrorKind},
    state::{
        GraphState, ops,
        version::{Conversion, Upgrade},
    },
    util::codec::{self, Blob},
};

/// `input` is an update of the state's `version`.
pub(crate) fn read_input<S: GraphState>(
    input: Blob,
    version: u32,
    is_new_thread: bool,
) -> Result<S::Update, Error> {
    let queued = QueuedInput {
        input,
        version,
        is_new_thread,
    };
    queued.read::<S>().map_err(|cause| {
        let message = "the run's queued input no longer fits the state, so queue it again";
        Error::new(cause.kind(), message).caused_by(cause)
    })
}

struct QueuedInput {
    input: Blob,
    version: u32,
    is_new_thread: bool,
}

impl QueuedInput {
    fn read<S: GraphState>(self) -> Result<S::Update, Error> {
        if self.version == S::SCHEMA.version {
            return decode_update::<S>(&self.input);
        }
        from_earlier::<S, _>(self)
    }
}

impl<New: GraphState> Upgrade<New> for QueuedInput {
    type Output = Result<New::Update, Error>;

    fn stored_version(&self) -> u32 {
        self.version
    }

    /// The input is converted as if it applied to the default state. On a thread that has another,
    /// that is only right if it leaves the writes as they are, or if the user's function did it.
    fn run<Old: GraphState>(self, conversion: &Conversion<Old, New>) -> Self::Output {
        let is_exact = self.is_new_thread || conversion.writes.is_some();
        let mut old = self.read::<Old>()?;
        ops::prepare::<Old>(&mut old);
        let mut converted = encode_update::<Old>(&old)?;
        let applies = convert_writes(conversion, &Old::default(), vec![vec![&mut converted]])?;
        let unchanged = carry_over::<Old, New>(&old)?;
        let converted = if applies {
            Some(decode_update::<New>(&converted)?)
        } else {
            None
        };
        match converted {
            Some(converted) if is_exact => Ok(converted),
            Some(converted) if is_same::<New>(&converted, &unchanged)? => Ok(converted),
            _ => {
                let old = Old::SCHEMA.name;
                let new = New::SCHEMA.name;
                let message = format!(
                    "what it writes to `{old}` does not follow for `{new}` from the conversion; \
                     write a `fn({old}Update) -> {new}Update`, and name it in \
                     `#[state(writes = ..)]`"
                );
                Err(Error::new(ErrorKind::GraphChanged, message))
            }
        }
    }
}

fn is_same<S: GraphState>(one: &S::Update, other: &S::Update) -> Result<bool, Error> {
    let json = |update| codec::to_json("an update", &encode_update::<S>(update)?);
    Ok(json(one)? == json(other)?)
}
