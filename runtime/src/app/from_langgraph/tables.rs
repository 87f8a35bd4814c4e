//! The queries on LangGraph's tables. None of them returns more than one checkpoint's values.

use std::{collections::BTreeMap, str::FromStr, vec};

use serde_json::{Map, Value};

use super::{
    python,
    report::{damaged, refusal},
    saved::{Saved, Write, read_metadata},
};
use crate::{
    backend::read_only::{ReadOnly, Row},
    error::Error,
};

const PAGE_ITEMS: usize = 16;

pub(super) struct Tables {
    db: ReadOnly,
    /// The table of writes, and its column of values.
    writes: (&'static str, &'static str),
    /// The columns of the table of writes, and of that of items. A missing table has none.
    write_columns: Vec<String>,
    item_columns: Vec<String>,
}

/// A thread in LangGraph's database.
#[derive(Clone, Debug)]
pub struct SourceThread {
    id: String,
    metadata: Map<String, Value>,
}

impl SourceThread {
    /// Its `thread_id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The metadata of its newest checkpoint, which has the caller's keys of `configurable`. It is
    /// empty if it cannot be read.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.metadata
    }
}

/// A thread's checkpoints by their namespaces and ids, each with the id of its parent.
pub(super) type Lineage = BTreeMap<String, BTreeMap<String, Option<String>>>;

pub(super) struct ItemRow {
    pub(super) prefix: String,
    pub(super) key: String,
    pub(super) json: Vec<u8>,
    /// In seconds since 1970.
    pub(super) expires: Option<f64>,
}

/// The cells of a row, to be taken in their order.
struct Cells(vec::IntoIter<Option<Vec<u8>>>);

impl Cells {
    fn of(row: Row) -> Self {
        Self(row.into_iter())
    }

    fn bytes(&mut self) -> Vec<u8> {
        self.0.next().flatten().unwrap_or_default()
    }

    fn text(&mut self) -> Result<String, Error> {
        String::from_utf8(self.bytes()).map_err(|_| damaged("a name is not UTF-8"))
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.text().ok()?.parse().ok()
    }
}

impl Tables {
    pub(super) async fn open(url: &str) -> Result<Self, Error> {
        let db = ReadOnly::open(url).await?;
        let writes = match db.is_sqlite() {
            true => ("writes", "value"),
            false => ("checkpoint_writes", "blob"),
        };
        let checkpoint_columns = columns(&db, "checkpoints").await?;
        let item_columns = columns(&db, "store").await?;
        if checkpoint_columns.is_empty() && item_columns.is_empty() {
            return Err(refusal(
                "the source has neither of LangGraph's tables `checkpoints` and `store`; check its \
                 path, or its URL and `schema`",
            ));
        }
        if !checkpoint_columns.is_empty() && !has(&checkpoint_columns, "checkpoint_id") {
            return Err(refusal(
                "the source has the tables of LangGraph's shallow saver, or of one before 0.2; \
                 have LangGraph copy its threads to today's saver",
            ));
        }
        Ok(Self {
            write_columns: columns(&db, writes.0).await?,
            item_columns,
            writes,
            db,
        })
    }

    /// Fails if the database is down.
    pub(super) async fn probe(&self) -> Result<(), Error> {
        self.db.rows("SELECT ''", &[]).await.map(drop)
    }

    async fn first(&self, sql: &str, params: &[&str]) -> Result<Option<Cells>, Error> {
        Ok(self.db.rows(sql, params).await?.pop().map(Cells::of))
    }

    async fn count(&self, sql: &str) -> Result<usize, Error> {
        let found = self.first(sql, &[]).await?;
        Ok(found.and_then(|mut cells| cells.number()).unwrap_or(0))
    }

    pub(super) async fn count_threads(&self) -> Result<usize, Error> {
        if self.write_columns.is_empty() {
            return Ok(0);
        }
        self.count("SELECT CAST(count(DISTINCT thread_id) AS text) FROM checkpoints")
            .await
    }

    /// The first thread after the one with the id `after`.
    pub(super) async fn next_thread(
        &self,
        after: Option<&str>,
    ) -> Result<Option<SourceThread>, Error> {
        if self.write_columns.is_empty() {
            return Ok(None);
        }
        let beyond = if after.is_some() { ">" } else { ">=" };
        let sql = format!(
            "SELECT thread_id FROM checkpoints WHERE thread_id {beyond} $1 ORDER BY thread_id LIMIT 1"
        );
        let Some(mut found) = self.first(&sql, &[after.unwrap_or_default()]).await? else {
            return Ok(None);
        };
        let id = found.text()?;
        let sql = "SELECT CAST(metadata AS text) FROM checkpoints \
                   WHERE thread_id = $1 AND checkpoint_ns = '' ORDER BY checkpoint_id DESC LIMIT 1";
        // Whatever is wrong here is reported if the thread is chosen.
        let newest = self.first(sql, &[&id]).await.ok().flatten();
        let metadata = newest.and_then(|mut cells| read_metadata(&cells.bytes()).ok());
        Ok(Some(SourceThread {
            id,
            metadata: metadata.map(|metadata| metadata.own).unwrap_or_default(),
        }))
    }

    /// A text that changes whenever LangGraph writes to the thread.
    pub(super) async fn fingerprint(&self, thread: &str) -> Result<String, Error> {
        let (writes, value) = self.writes;
        // An answer or a further question takes the place of an earlier row, so the sizes count too.
        let sql = format!(
            "SELECT (SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = $1) || ' ' || \
                    count(*) || ' ' || coalesce(sum(length({value})), 0) \
             FROM {writes} WHERE thread_id = $1"
        );
        let found = self.first(&sql, &[thread]).await?;
        found.map_or(Ok(String::new()), |mut cells| cells.text())
    }

    pub(super) async fn lineage(&self, thread: &str) -> Result<Lineage, Error> {
        let sql = "SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id FROM checkpoints \
                   WHERE thread_id = $1";
        let mut lineage = Lineage::new();
        for mut cells in self
            .db
            .rows(sql, &[thread])
            .await?
            .into_iter()
            .map(Cells::of)
        {
            let namespace = lineage.entry(cells.text()?).or_default();
            let id = cells.text()?;
            let parent = Some(cells.text()?).filter(|parent| !parent.is_empty());
            if parent.as_ref() >= Some(&id) {
                return Err(damaged("a checkpoint does not follow its parent"));
            }
            namespace.insert(id, parent);
        }
        Ok(lineage)
    }

    /// `key` is the thread, the namespace and the checkpoint's id.
    pub(super) async fn checkpoint(&self, key: [&str; 3]) -> Result<Saved, Error> {
        let checkpoint = match self.db.is_sqlite() {
            true => "checkpoint",
            false => "CAST(checkpoint AS text)",
        };
        let sql = format!(
            "SELECT type, {checkpoint}, CAST(metadata AS text) FROM checkpoints \
             WHERE thread_id = $1 AND checkpoint_ns = $2 AND checkpoint_id = $3"
        );
        let found = self.first(&sql, &key).await?;
        let mut cells = found.ok_or_else(|| damaged("a checkpoint has vanished"))?;
        let kind = cells.text()?;
        if self.db.is_sqlite() {
            let checkpoint = python::decode(&kind, &cells.bytes())?;
            return Saved::read(key[2], checkpoint, &cells.bytes());
        }
        let json = serde_json::from_slice(&cells.bytes()).map_err(damaged)?;
        let mut saved = Saved::read(key[2], python::from_json(json), &cells.bytes())?;
        self.add_blobs(key, &mut saved).await?;
        Ok(saved)
    }

    /// PostgreSQL has only scalars in the checkpoint, and each other value once for each version.
    async fn add_blobs(&self, key: [&str; 3], saved: &mut Saved) -> Result<(), Error> {
        let sql = "SELECT b.channel, b.type, b.blob \
                   FROM checkpoints c, jsonb_each_text(c.checkpoint -> 'channel_versions') v, \
                        LATERAL (SELECT * FROM checkpoint_blobs WHERE thread_id = $1 AND \
                                 checkpoint_ns = $2 AND channel = v.key AND version = v.value \
                                 LIMIT 1) b \
                   WHERE c.thread_id = $1 AND c.checkpoint_ns = $2 AND c.checkpoint_id = $3 \
                         AND b.type <> 'empty'";
        for mut cells in self.db.rows(sql, &key).await?.into_iter().map(Cells::of) {
            let channel = cells.text()?;
            let value = python::decode(&cells.text()?, &cells.bytes());
            saved
                .values
                .insert(channel, value.and_then(python::without_snapshot));
        }
        Ok(())
    }

    /// The writes of the step after a checkpoint, in the order in which LangGraph applies them.
    pub(super) async fn writes(&self, key: [&str; 3]) -> Result<Vec<Write>, Error> {
        let (table, value) = self.writes;
        let path = column_or(&self.write_columns, "task_path", "''");
        let sql = format!(
            "SELECT task_id, {path}, CAST(idx AS text), channel, type, {value} FROM {table} \
             WHERE thread_id = $1 AND checkpoint_ns = $2 AND checkpoint_id = $3"
        );
        let mut writes = Vec::new();
        for mut cells in self.db.rows(&sql, &key).await?.into_iter().map(Cells::of) {
            writes.push(Write {
                task_id: cells.text()?,
                task_path: cells.text()?,
                index: cells
                    .number()
                    .ok_or_else(|| damaged("a write has no number"))?,
                channel: cells.text()?,
                kind: cells.text()?,
                bytes: cells.bytes(),
            });
        }
        writes.sort_by_cached_key(|write| {
            (write.task_path.clone(), write.task_id.clone(), write.index)
        });
        Ok(writes)
    }

    pub(super) async fn count_items(&self) -> Result<usize, Error> {
        if self.item_columns.is_empty() {
            return Ok(0);
        }
        self.count("SELECT CAST(count(*) AS text) FROM store").await
    }

    /// A page of the items after the one with this prefix and key.
    pub(super) async fn items(&self, after: Option<[&str; 2]>) -> Result<Vec<ItemRow>, Error> {
        if self.item_columns.is_empty() {
            return Ok(Vec::new());
        }
        let column = column_or(&self.item_columns, "expires_at", "NULL");
        let expires = match self.db.is_sqlite() {
            true => format!("(julianday({column}) - 2440587.5) * 86400"),
            false => format!("CAST(extract(epoch FROM CAST({column} AS timestamptz)) AS text)"),
        };
        let beyond = if after.is_some() { ">" } else { ">=" };
        let sql = format!(
            "SELECT prefix, key, CAST(value AS text), {expires} FROM store \
             WHERE (prefix, key) {beyond} ($1, $2) ORDER BY prefix, key LIMIT {PAGE_ITEMS}"
        );
        let rows = self.db.rows(&sql, &after.unwrap_or_default()).await?;
        let item = |mut cells: Cells| {
            Ok(ItemRow {
                prefix: cells.text()?,
                key: cells.text()?,
                json: cells.bytes(),
                expires: cells.number(),
            })
        };
        rows.into_iter().map(Cells::of).map(item).collect()
    }
}

async fn columns(db: &ReadOnly, table: &str) -> Result<Vec<String>, Error> {
    let sql = match db.is_sqlite() {
        true => "SELECT name FROM pragma_table_info($1)",
        false => "SELECT CAST(attname AS text) FROM pg_attribute WHERE attrelid = to_regclass($1)",
    };
    let rows = db.rows(sql, &[table]).await?;
    rows.into_iter().map(|row| Cells::of(row).text()).collect()
}

fn has(columns: &[String], name: &str) -> bool {
    columns.iter().any(|column| column == name)
}

/// Earlier versions of the tables lack some columns.
fn column_or<'a>(columns: &[String], name: &'a str, otherwise: &'a str) -> &'a str {
    if has(columns, name) { name } else { otherwise }
}
