//! Reads an exported thread and stores it.

use std::{fmt, sync::Arc};

use encoding_rs::{DecoderResult, UTF_8};

use super::{
    check::Links,
    line::{FORMAT, Header, VERSION, record_from_json, row_from_json},
    whole::WholeThread,
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, card::Card, check_name, row::Row},
        checkpoint::{Checkpointer, Head, ThreadId, Version},
        record::DecodedRecord,
    },
    util::{clock, codec::Tree},
};

/// The end of the year 9999.
const MAX_UPDATED_MS: u64 = 253_402_300_799_999;
/// The greatest number of a record in SQLite, the narrowest backend.
const MAX_RECORD: u64 = u32::MAX as u64;

/// An exported thread that was read and found complete. Nothing is written before
/// [`store`](Self::store).
#[derive(Clone)]
#[must_use = "an import does nothing until it is stored"]
pub struct Import {
    id: String,
    thread: WholeThread,
    overwrite: bool,
}

impl Import {
    /// Reads a whole export: UTF-8, or UTF-16 with a byte order mark. Blank lines and line endings
    /// do not matter.
    ///
    /// Neither does the order of keys. The whole thread is held in memory. A file that is cut off,
    /// lacks a line or contradicts itself is refused. Whether the values fit your types shows only
    /// when the thread is loaded.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidImport`], with the line and the cause, or [`ErrorKind::NewerFormat`].
    pub fn read(file: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::read_with_progress(file.as_ref(), &mut |_, _| {})
    }

    /// Calls `progress` after each record, with how many are read and how many there are.
    pub(crate) fn read_with_progress(
        file: &[u8],
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Self, Error> {
        let text = decode(file)?;
        // A file that was saved twice may have a second byte order mark.
        let text = text.trim_start_matches('\u{feff}');
        // JSON has no raw line breaks inside its strings, so a lone CR can only end a line.
        let all_lines = text.lines().flat_map(|line| line.split('\r'));
        let mut lines = (1..)
            .zip(all_lines)
            .filter(|(_, line)| !line.trim().is_empty());
        let (mut at, line) = lines
            .next()
            .ok_or_else(|| invalid(1, "the file is empty"))?;
        let header = read_header(at, line)?;
        let Header { first, last, .. } = header;
        let mut records = Vec::new();
        let mut links = Links::default();
        for number in first..=last {
            let Some((line_number, line)) = lines.next() else {
                let cause = format!("the file is cut off: it lacks the records {number} to {last}");
                return Err(invalid(at + 1, cause));
            };
            at = line_number;
            let record = read_record(line, number, &mut links);
            records.push(record.map_err(|cause| invalid(at, cause))?);
            progress(records.len() as u64, last - first + 1);
        }
        let base = links.finish().map_err(|cause| invalid(at, cause))?;
        let mut rows = Vec::new();
        while (rows.len() as u64) < header.rows {
            let Some((line_number, line)) = lines.next() else {
                let cause = "the file is cut off: it lacks some of the thread's runs or metadata";
                return Err(invalid(at + 1, cause));
            };
            at = line_number;
            rows.push(read_row(line).map_err(|cause| invalid(at, cause))?);
        }
        if let Some((at, _)) = lines.next() {
            let cause = format!("the thread ended with record {last}, and a file holds one thread");
            return Err(invalid(at, cause));
        }
        // Storing gives the thread a random incarnation and epoch.
        let version = Version {
            incarnation: 0,
            epoch: 0,
            sequence: last,
        };
        let head = Head {
            version,
            first,
            base,
            status: header.status,
            updated_at: clock::from_ms(header.updated_ms),
        };
        Ok(Self {
            id: header.thread,
            thread: WholeThread {
                head,
                records,
                rows,
            },
            overwrite: false,
        })
    }

    /// The id that the thread will have.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Stores the thread under this id, and not under the one that it was exported from.
    pub fn with_id(mut self, id: impl AsRef<str>) -> Self {
        self.id = id.as_ref().into();
        self
    }

    /// Lets the thread take the place of one with its id, whose history is then gone.
    pub fn with_overwrite(mut self) -> Self {
        self.overwrite = true;
        self
    }

    /// Stores the thread's history, wholly or not at all, and then its metadata, timers and runs.
    ///
    /// # Errors
    /// [`ErrorKind::ThreadExists`] if the id is taken, [`ErrorKind::Busy`] if a call is running on
    /// the thread to overwrite, or the checkpointer's error.
    pub async fn store(self, checkpointer: impl Checkpointer) -> Result<(), Error> {
        let thread = ThreadId::new(&self.id)?;
        let catalog = Catalog::new(Arc::new(checkpointer));
        let error = match self.thread.store(&catalog, &thread, self.overwrite).await {
            Ok(true) => return Ok(()),
            Ok(false) => {
                let message = "it exists; import under another id, or overwrite it";
                Error::new(ErrorKind::ThreadExists, message)
            }
            Err(error) => error,
        };
        Err(error.on_thread(thread.as_str()))
    }
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Import")
            .field("id", &self.id)
            .field("records", &self.thread.records.len())
            .finish_non_exhaustive()
    }
}

fn invalid(line: usize, cause: impl fmt::Display) -> Error {
    let message = format!("line {line}: {cause}; nothing was imported");
    Error::new(ErrorKind::InvalidImport, message)
}

/// Reads UTF-8, unless a byte order mark names another encoding.
fn decode(file: &[u8]) -> Result<String, Error> {
    let mut decoder = UTF_8.new_decoder();
    let capacity = decoder.max_utf8_buffer_length_without_replacement(file.len());
    let mut text = String::with_capacity(capacity.unwrap_or_default());
    match decoder.decode_to_string_without_replacement(file, &mut text, true) {
        (DecoderResult::InputEmpty, _) => Ok(text),
        _ => Err(invalid(
            1 + text.matches('\n').count(),
            "the file is cut off, compressed or in another encoding; it must be UTF-8, or UTF-16 \
             with a byte order mark",
        )),
    }
}

fn parse(line: &str) -> Result<Tree, String> {
    serde_json::from_str(line).map_err(|cause| {
        if cause.is_eof() {
            "the line is cut off; each line must be a whole JSON object".to_owned()
        } else if line.contains('\0') {
            "the line holds a NUL; the file must be UTF-8".to_owned()
        } else {
            format!("it is not JSON: {cause}").replace(" at line 1 column ", " at column ")
        }
    })
}

/// Reads and checks the header, which is on the line with the number `at`.
fn read_header(at: usize, line: &str) -> Result<Header, Error> {
    let json = parse(line)
        .and_then(Tree::untag)
        .map_err(|cause| invalid(at, cause))?;
    if json.get("format").and_then(Tree::as_text) != Some(FORMAT) {
        let cause = format!("an exported thread starts with a header whose `format` is {FORMAT:?}");
        return Err(invalid(at, cause));
    }
    if let Some(Tree::Int(version)) = json.get("version")
        && *version > VERSION.into()
    {
        let message = format!(
            "the export has version {version}, and this release reads up to {VERSION}; upgrade \
             stategraph"
        );
        return Err(Error::new(ErrorKind::NewerFormat, message));
    }
    let malformed =
        |cause: &dyn fmt::Display| invalid(at, format!("the header is malformed: {cause}"));
    let header: Header = serde_json::to_value(json)
        .and_then(serde_json::from_value)
        .map_err(|cause| malformed(&cause))?;
    ThreadId::new(&header.thread).map_err(|cause| malformed(&cause))?;
    if header.version == 0 {
        return Err(malformed(&"there is no `version` 0"));
    }
    if header.updated_ms > MAX_UPDATED_MS {
        return Err(malformed(&"`updated_ms` is after the year 9999"));
    }
    let Header { first, last, .. } = header;
    // A thread whose first call stored nothing has no records.
    let is_empty = first == 1 && last == 0;
    if is_empty || ((1..=last).contains(&first) && last <= MAX_RECORD) {
        return Ok(header);
    }
    Err(malformed(&format_args!(
        "`first` to `last` must be a range within 1 to {MAX_RECORD}"
    )))
}

/// Checks a line that must hold the record numbered `due`, and returns the bytes to store.
fn read_record(line: &str, due: u64, links: &mut Links) -> Result<Vec<u8>, String> {
    let (number, entry) = record_from_json(parse(line)?)?;
    if number != due {
        return Err(format!(
            "it is record {number} where record {due} is due, so a line is missing or out of place"
        ));
    }
    links.add(number, &entry)?;
    let encoded = match entry {
        DecodedRecord::Checkpoint(checkpoint) => checkpoint.encode(),
        DecodedRecord::Note(note) => note.encode(),
    };
    encoded.map_err(|cause| cause.to_string())
}

/// Checks a line that must hold a row.
fn read_row(line: &str) -> Result<Row, String> {
    let row = row_from_json(parse(line)?)?;
    let checked = match &row {
        Row::Card(card) => check_card(card),
        Row::Run(run) => check_name("`graph`", &run.graph).and(check_name("`id`", &run.id)),
        Row::Events(_) => Ok(()),
    };
    checked.map(|()| row).map_err(|cause| cause.to_string())
}

fn check_card(card: &Card) -> Result<(), Error> {
    // A thread that was created and never run belongs to no graph yet.
    if !card.graph.is_empty() {
        check_name("`graph`", &card.graph)?;
    }
    if let Some(name) = &card.name {
        check_name("`name`", name)?;
    }
    Card::check_metadata(&card.decoded_metadata())
}
