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
#[derive(Clone, Default)]
struct Arguments {
    /// Each piece adds to the others.
    joined: String,
    /// A piece that starts with all the others replaces them.
    restated: String,
}

impl Arguments {
    fn of(piece: &str) -> Self {
        Self {
            joined: piece.to_owned(),
            restated: piece.to_owned(),
        }
    }

    fn add(&mut self, later: &Self) {
        self.joined.push_str(&later.joined);
        if later.restated.starts_with(&self.restated) {
            self.restated.clear();
        }
        self.restated.push_str(&later.restated);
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
        let call = &self.0[place];
        let is_announcement =
            fragment.name == call.name && !call.name.is_empty() && fragment.arguments.is_empty();
        if (fragment.opens_object() || is_announcement) && call.arguments.is_whole() {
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
        let name = joined_name(call, fragment, draft)?;
        // With another id or index, only the middle of a name or of arguments shows that it goes on.
        let is_in_name = name != fragment.name;
        let is_same_place = !has_other_id && has_index(call);
        (is_same_place || is_in_name || is_in_arguments).then_some(place)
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
        let is_same_call =
            fragment.name.is_empty() || (call.id.is_some() && fragment.opens_object());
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
            beginning: match fragment.name {
                "" => Beginning::AfterArguments,
                _ => Beginning::AfterName,
            },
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
        call.arguments.add(&Arguments::of(&fragment.arguments));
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
        let mut settled: Vec<Call> = Vec::new();
        for call in self.0 {
            let mut earlier = settled.iter_mut().rev();
            let merged = earlier.find_map(|first| Some((first.merged_with(&call)?, first)));
            let Some((arguments, first)) = merged else {
                settled.push(call);
                continue;
            };
            first.arguments = arguments;
            let opaque = std::mem::take(draft.opaque_of(call.part));
            draft.opaque_of(first.part).extend(opaque);
            draft.part_mut(call.part).kind = DraftPartKind::Discarded;
        }
        for call in settled {
            if call.name.is_empty() && call.arguments.is_blank() {
                draft.part_mut(call.part).kind = DraftPartKind::Discarded;
                continue;
            }
            draft.name_call(call.part, &call.name);
            draft.restate(call.part, call.arguments.text());
        }
    }
}

impl Call {
    /// The arguments of this call, if the `later` one is only more of it.
    fn merged_with(&self, later: &Self) -> Option<Arguments> {
        let has_same_id = later.id == self.id;
        let has_same_index = later.index == self.index;
        let is_known_by_id = has_same_id && later.id.is_some();
        let own = self.arguments.text();
        let other = later.arguments.text();
        // A server that gives ids would have given one to another call.
        let lacks_id = self.id.is_some() && later.id.is_none();
        if lacks_id && later.name == self.name && is_same_json(own, other) {
            return Some(self.arguments.clone());
        }
        let is_related = later.name == self.name && (is_known_by_id || has_same_index);
        if !is_related && !later.name.is_empty() {
            return None;
        }
        if !is_json(own) {
            // The call was announced or begun, and then went on or began anew under another id.
            let mut both = self.arguments.clone();
            both.add(&later.arguments);
            return (both.is_whole() || !later.arguments.is_whole()).then_some(both);
        }
        if !is_related || !has_same_id {
            return None;
        }
        if is_same_json(own, other) || own.starts_with(other) || (is_known_by_id && other == "{}") {
            return Some(self.arguments.clone());
        }
        if !has_same_index && own != "{}" {
            return None;
        }
        // A server that parses as it goes closes the brackets of each state of the arguments.
        let unclosed = own.trim_end_matches(['}', ']', '"', ' ']);
        if is_known_by_id && other.starts_with(unclosed) {
            return Some(later.arguments.clone());
        }
        // Other arguments with no name may be meant for any tool. Joined, they do not run.
        let is_unclaimed = later.beginning == Beginning::AfterArguments;
        is_unclaimed.then(|| Arguments::of(&format!("{own}{other}")))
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
