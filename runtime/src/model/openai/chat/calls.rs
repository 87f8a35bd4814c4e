//! Puts tool calls together from their fragments.
//!
//! OpenAI sends a call's id and name once and then its arguments in pieces, all under one index.
//! Other servers leave out, repeat or change the id and the index, split the name, send all the
//! arguments so far in each piece, or state a whole call again. Whatever they do, a call must come
//! out once and with all its arguments, or else in a form that does not run.

use serde_json::Value;

use crate::model::{
    ModelError,
    client::{
        draft::{Draft, DraftPartKind, is_json, is_same_json},
        non_empty,
    },
};

const KNOWN_FIELDS: [&str; 6] = ["index", "id", "type", "function", "name", "arguments"];

/// One entry of a delta's `tool_calls`. What it lacks is empty.
struct Fragment<'a> {
    index: Option<u64>,
    id: Option<&'a str>,
    name: &'a str,
    arguments: String,
}

impl<'a> Fragment<'a> {
    fn read(entry: &'a Value) -> Self {
        // The older `function_call` has its name and arguments at the top.
        let function = entry.get("function").unwrap_or(entry);
        Self {
            index: entry["index"].as_u64(),
            id: non_empty(&entry["id"]),
            name: function["name"].as_str().unwrap_or_default(),
            arguments: match &function["arguments"] {
                Value::Null => String::new(),
                Value::String(piece) => piece.clone(),
                parsed => parsed.to_string(),
            },
        }
    }

    fn opens_object(&self) -> bool {
        self.arguments.trim_start().starts_with('{')
    }
}

/// The arguments of a call, read in both ways that their pieces can be meant.
#[derive(Default)]
struct Arguments {
    /// Each piece adds to the others.
    joined: String,
    /// A piece that starts with all the others replaces them.
    restated: String,
}

impl Arguments {
    fn add(&mut self, piece: &str) {
        self.joined.push_str(piece);
        if piece.starts_with(&self.restated) {
            self.restated.clear();
        }
        self.restated.push_str(piece);
    }

    fn text(&self) -> &str {
        if is_json(&self.joined) {
            &self.joined
        } else {
            &self.restated
        }
    }

    fn is_blank(&self) -> bool {
        self.joined.trim().is_empty()
    }

    fn is_whole(&self) -> bool {
        self.restated.trim_end().ends_with('}') && is_json(self.text())
    }
}

/// A call as the server refers to it.
struct Call {
    part: usize,
    index: Option<u64>,
    id: Option<String>,
    name: String,
    arguments: Arguments,
    beginning: Beginning,
    /// Whether its latest fragment had a name and no arguments.
    is_announced_again: bool,
}

/// How a call began. Until the end it is not known whether one that follows whole arguments is
/// another call or the same again, so the stream does not get it before then.
#[derive(Clone, Copy, PartialEq)]
enum Beginning {
    /// With an id, an index or a name of its own.
    Apart,
    /// After the whole arguments of another, whose name came again.
    AfterName,
    /// Right after the whole arguments of another.
    AfterArguments,
}

/// The calls of one reply.
#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

impl Calls {
    pub fn are_whole(&self) -> bool {
        self.0.iter().all(|call| is_json(call.arguments.text()))
    }

    /// Takes in a call of a reply that was not streamed.
    pub fn read_whole(&mut self, entry: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let mut fragment = Fragment::read(entry);
        fragment.index = Some(self.0.len() as u64);
        let place = self.open(&fragment, draft)?;
        self.extend(place, &fragment, entry, draft);
        Ok(())
    }

    pub fn read_fragment(
        &mut self,
        entry: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        let fragment = Fragment::read(entry);
        let mut place = match self.continued_by(&fragment, draft) {
            Some(place) => place,
            None => self.open(&fragment, draft)?,
        };
        if fragment.opens_object() && self.0[place].arguments.is_whole() {
            place = self.follow(place, &fragment, draft)?;
        }
        self.extend(place, &fragment, entry, draft);
        Ok(())
    }

    /// The call that `fragment` belongs to, unless it starts one.
    fn continued_by(&self, fragment: &Fragment<'_>, draft: &Draft<'_>) -> Option<usize> {
        let has_id = |call: &Call| fragment.id.is_some() && call.id.as_deref() == fragment.id;
        let has_index = |call: &Call| fragment.index.is_none() || call.index == fragment.index;
        let by_both = self
            .0
            .iter()
            .rposition(|call| has_id(call) && has_index(call));
        let by_index = self.0.iter().rposition(has_index);
        let by_id = self.0.iter().rposition(has_id);
        if fragment.name.is_empty() {
            // Only the name can still be missing from a call with an id and an index of its own.
            let last = self
                .0
                .len()
                .checked_sub(1)
                .filter(|_| fragment.id.is_none());
            return by_both.or(by_index).or(by_id).or(last);
        }
        let place = by_both.or(by_index).or(by_id)?;
        let call = &self.0[place];
        let is_in_arguments = !fragment.opens_object() && !fragment.arguments.is_empty();
        let has_other_id = fragment.id.is_some() && call.id.is_some() && !has_id(call);
        // With another id or index, only the middle of the arguments shows that it goes on.
        if (has_other_id || !has_index(call)) && !is_in_arguments {
            return None;
        }
        joined_name(call, fragment, draft).map(|_| place)
    }

    fn open(
        &mut self,
        fragment: &Fragment<'_>,
        draft: &mut Draft<'_>,
    ) -> Result<usize, ModelError> {
        self.0.push(Call {
            part: draft.open_call(fragment.id)?,
            index: fragment.index,
            id: fragment.id.map(str::to_owned),
            name: String::new(),
            arguments: Arguments::default(),
            beginning: Beginning::Apart,
            is_announced_again: false,
        });
        Ok(self.0.len() - 1)
    }

    /// Makes room for new arguments after the whole ones of the call at `place`.
    fn follow(
        &mut self,
        place: usize,
        fragment: &Fragment<'_>,
        draft: &mut Draft<'_>,
    ) -> Result<usize, ModelError> {
        let call = &mut self.0[place];
        // Some gateways open each call with `{}`.
        let is_same_call = fragment.name.is_empty() || call.id.is_some();
        if call.arguments.text() == "{}" && is_same_call {
            call.arguments = Arguments::default();
            return Ok(place);
        }
        let follower = Call {
            part: draft.open_call(call.id.as_deref())?,
            index: call.index,
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: Arguments::default(),
            beginning: if call.is_announced_again || !fragment.name.is_empty() {
                Beginning::AfterName
            } else {
                Beginning::AfterArguments
            },
            is_announced_again: false,
        };
        self.0.push(follower);
        Ok(self.0.len() - 1)
    }

    fn extend(
        &mut self,
        place: usize,
        fragment: &Fragment<'_>,
        entry: &Value,
        draft: &mut Draft<'_>,
    ) {
        let call = &mut self.0[place];
        if let Some(name) = joined_name(call, fragment, draft) {
            call.name = name;
        }
        call.is_announced_again = !fragment.name.is_empty() && fragment.arguments.is_empty();
        call.arguments.add(&fragment.arguments);
        if call.beginning == Beginning::Apart && !call.name.is_empty() {
            draft.name_call(call.part, &call.name);
            let shown = draft.parts()[call.part].text.len();
            if call.arguments.restated != "{}" {
                draft.append(
                    call.part,
                    call.arguments.restated.get(shown..).unwrap_or_default(),
                );
            }
        }
        // The server wants any other field back, such as Gemini's signature.
        for (field, value) in entry.as_object().into_iter().flatten() {
            if !KNOWN_FIELDS.contains(&field.as_str()) && !value.is_null() {
                draft
                    .opaque_of(call.part)
                    .insert(field.clone(), value.clone());
            }
        }
    }

    /// Merges what has turned out to be one call, and writes the calls into `draft`.
    pub fn finish(self, draft: &mut Draft<'_>) {
        let mut settled: Vec<Settled> = Vec::new();
        for call in self.0 {
            let arguments = call.arguments.text().to_owned();
            let mut earlier = settled.iter_mut().rev();
            let merged =
                earlier.find_map(|first| Some((first.merged_with(&call, &arguments)?, first)));
            let Some((arguments, first)) = merged else {
                settled.push(Settled { call, arguments });
                continue;
            };
            first.arguments = arguments;
            let opaque = std::mem::take(draft.opaque_of(call.part));
            draft.opaque_of(first.call.part).extend(opaque);
            draft.part_mut(call.part).kind = DraftPartKind::Discarded;
        }
        for Settled { call, arguments } in settled {
            if call.name.is_empty() && arguments.trim().is_empty() {
                draft.part_mut(call.part).kind = DraftPartKind::Discarded;
                continue;
            }
            draft.name_call(call.part, &call.name);
            draft.restate(call.part, &arguments);
        }
    }
}

/// A call, and its arguments with those of the later ones that were merged into it.
struct Settled {
    call: Call,
    arguments: String,
}

impl Settled {
    /// The arguments of this call, if `later` with its `arguments` is only more of it.
    fn merged_with(&self, later: &Call, arguments: &str) -> Option<String> {
        let own = self.arguments.as_str();
        let joined = format!("{own}{arguments}");
        if later.name.is_empty() {
            return (!is_json(own)).then_some(joined);
        }
        if later.name != self.call.name {
            return None;
        }
        let has_same_id = later.id == self.call.id;
        let has_same_index = later.index == self.call.index;
        let is_known_by_id = has_same_id && later.id.is_some();
        if !is_known_by_id && !has_same_index {
            return None;
        }
        if !is_json(own) {
            // The call was announced or begun, and then went on or began anew under another id.
            let begins_anew = arguments.starts_with(own).then(|| arguments.to_owned());
            return if is_json(&joined) {
                Some(joined)
            } else {
                begins_anew
            };
        }
        if !has_same_id {
            return None;
        }
        if is_same_json(own, arguments)
            || own.starts_with(arguments)
            || (is_known_by_id && arguments == "{}")
        {
            return Some(own.to_owned());
        }
        // A server that parses as it goes closes the brackets of each state of the arguments.
        let unclosed = own.trim_end_matches(['}', ']', '"', ' ']);
        if is_known_by_id && has_same_index && arguments.starts_with(unclosed) {
            return Some(arguments.to_owned());
        }
        // Other arguments with no name may be meant for any tool. Joined, they do not run.
        (later.beginning == Beginning::AfterArguments).then_some(joined)
    }
}

/// The name of `call` with that of `fragment`, unless the fragment names another tool.
fn joined_name(call: &Call, fragment: &Fragment<'_>, draft: &Draft<'_>) -> Option<String> {
    let (own, piece) = (call.name.as_str(), fragment.name);
    if piece.is_empty() || piece == own {
        return Some(own.to_owned());
    }
    let joined = format!("{own}{piece}");
    let is_tool = |name: &str| draft.offered_names().any(|offered| offered == name);
    let begins_tool = draft
        .offered_names()
        .any(|offered| offered.starts_with(&joined));
    let is_unfinished = call.arguments.is_blank();
    if own.is_empty() || (begins_tool && (is_unfinished || !is_tool(piece))) {
        return Some(joined);
    }
    let has_same_id = fragment.id.is_some() && call.id.as_deref() == fragment.id;
    if is_unfinished && piece.starts_with(own) && (has_same_id || !is_tool(own)) {
        return Some(piece.to_owned());
    }
    (is_unfinished && !is_tool(piece) && fragment.id.is_none() && fragment.index.is_some())
        .then_some(joined)
}
