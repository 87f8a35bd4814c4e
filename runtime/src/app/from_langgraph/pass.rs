//! The pass over a source's threads.

use std::{collections::HashSet, sync::Arc};

use serde_json::{Map, Value};
use twox_hash::XxHash3_128;

use super::{
    history::{Chain, Conversion},
    level::Level,
    mapping::Mapping,
    report::{ImportReport, Outcome, Problem, refusal},
    stamp::{self, Found, Stamp},
    standing::BegunStep,
    tables::{Lineage, SourceThread, Tables},
    writes::UnfitFields,
};
use crate::{
    backend::Memory,
    engine::graph::{erased::ErasedState, node_types::GraphTypes, wiring::Wiring},
    error::{Error, ErrorKind},
    storage::{
        catalog::{Catalog, card::Card},
        checkpoint::{Checkpointer, Head, Replace, Status, ThreadId, Version},
        log::pages::probe,
        record::{DecodedRecord, Fact, call::CallHeader, journal::Journal},
    },
    util::{clock, future::BoxFuture},
};

pub(super) type OfThread<T> = Arc<dyn Fn(&SourceThread) -> T + Send + Sync>;
pub(super) type OnProgress = Arc<dyn Fn(&ImportReport) + Send + Sync>;

/// An app, as far as an import needs it.
pub(super) trait Destination: Send + Sync {
    fn catalog(&self) -> &Catalog;
    fn types(&self) -> &dyn GraphTypes;

    /// Loads the thread from `db` as a resume would.
    fn check<'a>(&'a self, db: Memory, thread: &'a ThreadId) -> BoxFuture<'a, Result<(), Error>>;
}

#[derive(Clone)]
pub(super) struct Pass {
    pub(super) tables: Arc<Tables>,
    pub(super) app: Arc<dyn Destination>,
    pub(super) wiring: &'static Wiring,
    pub(super) blank_state: fn() -> Box<dyn ErasedState>,
    pub(super) mapping: Mapping,
    pub(super) belongs: OfThread<bool>,
    pub(super) id_for: OfThread<String>,
    pub(super) metadata_for: OfThread<Map<String, Value>>,
    pub(super) on_progress: OnProgress,
    pub(super) is_dry: bool,
    pub(super) is_redo: bool,
}

impl Pass {
    pub(super) async fn run(self) -> Result<ImportReport, Error> {
        self.root().check_mapping()?;
        let mut taken_ids = HashSet::new();
        let mut report = ImportReport::default();
        report.total = self.tables.count_threads().await?;
        let mut next = self.tables.next_thread(None).await?;
        while let Some(thread) = next {
            if (self.belongs)(&thread) {
                let id = (self.id_for)(&thread);
                report.count(
                    match taken_ids.insert(XxHash3_128::oneshot(id.as_bytes())) {
                        true => self.outcome(&thread, &id).await?,
                        false => Outcome::Failed(vec![Problem::of(thread.id(), stamp::taken(&id))]),
                    },
                );
            } else {
                report.passed_over += 1;
            }
            (self.on_progress)(&report);
            next = self.tables.next_thread(Some(thread.id())).await?;
        }
        Ok(report)
    }

    fn root(&self) -> Level<'_> {
        Level {
            wiring: self.wiring,
            types: self.app.types(),
            blank_state: self.blank_state,
            mapping: &self.mapping,
        }
    }

    /// Only a database that is down is an error, because every further thread would fail too.
    async fn outcome(&self, thread: &SourceThread, id: &str) -> Result<Outcome, Error> {
        let mut unfit = UnfitFields::new();
        let error = match self.import(thread, id, &mut unfit).await {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        if error.kind() == ErrorKind::Storage {
            self.tables.probe().await?;
            probe(&*self.app.catalog().db).await?;
        }
        // Any other error may only follow from the fields that were left out.
        let of_field = |(field, error)| Problem {
            field: Some(field),
            ..Problem::of(thread.id(), error)
        };
        Ok(Outcome::Failed(match unfit.is_empty() {
            true => vec![Problem::of(thread.id(), error)],
            false => unfit.into_iter().map(of_field).collect(),
        }))
    }

    async fn import(
        &self,
        source: &SourceThread,
        id: &str,
        unfit: &mut UnfitFields,
    ) -> Result<Outcome, Error> {
        let catalog = self.app.catalog();
        let thread = ThreadId::new(id)?;
        let fingerprint = self.tables.fingerprint(source.id()).await?;
        let look = |is_redo| stamp::look(catalog, &thread, source.id(), &fingerprint, is_redo);
        let Found::Replaceable(earlier) = look(self.is_redo).await? else {
            return Ok(Outcome::Skipped);
        };
        let metadata = (self.metadata_for)(source);
        Card::check_metadata(&metadata)?;

        let converted = self.convert(source.id(), &fingerprint, unfit).await;
        // The reads share no transaction, which would keep LangGraph's database from cleaning up.
        if self.tables.fingerprint(source.id()).await? != fingerprint {
            unfit.clear();
            let message = "LangGraph wrote to it while it was read; import it again";
            return Err(Error::new(ErrorKind::Busy, message));
        }
        let (head, records) = converted?;
        if !unfit.is_empty() {
            return Err(refusal("some of its fields do not fit"));
        }
        let scratch = Memory::new();
        let trial = Replace::new(thread.clone(), None, head, records.clone());
        // Nothing else knows this database, so the commit cannot be refused.
        _ = scratch.replace(&trial).await?;
        self.app.check(scratch, &thread).await?;

        let expected = earlier.map(|head| head.version);
        let replace = Replace::new(thread.clone(), expected, head, records);
        if self.is_dry || stamp::store(catalog, &replace, head, &metadata).await? {
            return Ok(Outcome::Imported);
        }
        // Another import may have been quicker.
        match look(false).await? {
            Found::Imported => Ok(Outcome::Skipped),
            Found::Replaceable(_) => {
                let message = "it was written here while it was being imported; import it again";
                Err(Error::new(ErrorKind::Busy, message))
            }
        }
    }

    async fn convert(
        &self,
        thread: &str,
        fingerprint: &str,
        unfit: &mut UnfitFields,
    ) -> Result<(Head, Vec<Vec<u8>>), Error> {
        let lineage = self.tables.lineage(thread).await?;
        self.refuse_remembering_subgraphs(&lineage)?;
        let header = CallHeader {
            name: self.app.catalog().name.clone(),
            ..CallHeader::default()
        };
        let level = self.root();
        let mut conversion = Conversion {
            tables: &self.tables,
            thread,
            lineage: &lineage,
            header: &header,
            unfit,
        };
        let mut chain = Chain::default();
        let (mut newest, reached, state) = conversion.history(level, &mut chain).await?;
        let updated_at = clock::from_ms(newest.created_ms);
        let mut standing = BegunStep {
            level,
            namespace: String::new(),
            rows: conversion.writes_after("", &reached.saved).await?,
            reached,
            state,
            path: Vec::new(),
            nodes: Vec::new(),
        };

        let mut begun = Vec::new();
        if newest.next.input {
            let before = standing.state.copy();
            let applied = standing.apply_input(&newest)?;
            newest.next.input = applied.is_some();
            let parent = chain.push(level, newest, &*before)?;
            if let Some(mut applied) = applied {
                applied.parent = parent;
                chain.push(level, applied, &*standing.state)?;
            }
        } else {
            conversion.amend(&mut standing, &mut newest)?;
            let number = chain.push(level, newest, &*standing.state)?;
            let newest = &chain.checkpoints[&number];
            conversion.begun_step(&standing, newest, &mut begun).await?;
        }

        let sequence = (chain.checkpoints.len() + begun.len()) as u64;
        let stamp = Stamp {
            thread: thread.into(),
            fingerprint: fingerprint.into(),
            records: sequence,
        };
        if let Some(first) = chain.checkpoints.get_mut(&1) {
            stamp.add_to(first, &header);
        }
        let base = chain.base();
        let is_done = chain
            .checkpoints
            .values()
            .next_back()
            .is_none_or(|last| last.next.tasks.is_empty());
        let mut records = Vec::new();
        for checkpoint in chain.checkpoints.into_values() {
            records.push(checkpoint.encode()?);
        }
        let status = add_begun_step(begun, &mut records)?;
        // Storing gives the thread a random incarnation and epoch.
        let version = Version {
            incarnation: 0,
            epoch: 0,
            sequence,
        };
        let head = Head {
            version,
            first: 1,
            base,
            status: if is_done { Status::Done } else { status },
            updated_at,
        };
        Ok((head, records))
    }

    /// A subgraph with `checkpointer=True` has a namespace without a task's id.
    fn refuse_remembering_subgraphs(&self, lineage: &Lineage) -> Result<(), Error> {
        let mut parts = lineage.keys().flat_map(|namespace| namespace.split('|'));
        let remembers = |part: &&str| {
            let is_node = !part.contains(':') && !part.bytes().all(|byte| byte.is_ascii_digit());
            is_node && !self.mapping.restarted_nodes.contains(*part)
        };
        match parts.find(remembers) {
            None => Ok(()),
            Some(node) => Err(refusal(format!(
                "the subgraph {node:?} remembers its state between visits (`checkpointer=True`), \
                 and ours do not; to leave that state behind, use `restart_node({node:?})`"
            ))),
        }
    }
}

/// Encodes the records of an unfinished step, and returns the status that they leave the thread in.
fn add_begun_step(begun: Vec<DecodedRecord>, records: &mut Vec<Vec<u8>>) -> Result<Status, Error> {
    let mut journal = Journal::default();
    let mut has_failed = false;
    for record in begun {
        records.push(match &record {
            DecodedRecord::Checkpoint(checkpoint) => checkpoint.encode()?,
            DecodedRecord::Note(note) => {
                has_failed |= matches!(note.fact, Fact::Failed { .. });
                note.encode()?
            }
        });
        journal.add(record);
    }
    Ok(if has_failed {
        Status::Failed
    } else if journal.open_questions().is_empty() {
        Status::Paused
    } else {
        Status::Waiting
    })
}
