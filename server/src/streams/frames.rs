//! Collects the frames of one event, in the modes that its run streams.

use std::{mem, time::SystemTime};

use serde::Serialize;
use serde_json::{Value, json};
use stategraph::stream::StreamMode;

use super::response::json_text;
use crate::{
    base::refusal::ApiResult,
    wire::{
        mode::{self, Mode},
        run::RunOptions,
        time,
    },
};

pub(super) struct Frame {
    pub(super) mode: Mode,
    pub(super) name: String,
    /// As JSON.
    pub(super) data: String,
}

pub(super) struct Frames {
    options: RunOptions,
    frames: Vec<Frame>,
}

impl Frames {
    pub(super) fn new(options: RunOptions) -> Self {
        Self {
            options,
            frames: Vec::new(),
        }
    }

    pub(super) fn needed_modes(&self) -> StreamMode {
        mode::needed(&self.options.modes, self.options.subgraphs)
    }

    pub(super) fn wants(&self, mode: Mode) -> bool {
        self.options.modes.contains(&mode)
    }

    pub(super) fn wants_subgraphs(&self) -> bool {
        self.options.subgraphs
    }

    /// Does nothing unless the run streams `mode`.
    pub(super) fn push(
        &mut self,
        mode: Mode,
        name: &str,
        namespace: &[String],
        data: impl Serialize,
    ) -> ApiResult<()> {
        if !self.wants(mode) {
            return Ok(());
        }
        let mut name = name.to_owned();
        for segment in namespace.iter().filter(|_| self.options.subgraphs) {
            name = format!("{name}|{segment}");
        }
        let data = json_text(&data)?;
        self.frames.push(Frame { mode, name, data });
        Ok(())
    }

    /// An event of `mode`, and the same in the mode `debug`.
    pub(super) fn push_with_debug(
        &mut self,
        mode: Mode,
        kind: &str,
        namespace: &[String],
        step: i64,
        payload: Value,
    ) -> ApiResult<()> {
        let name = if mode == Mode::Tasks {
            "tasks"
        } else {
            "checkpoints"
        };
        if self.wants(Mode::Debug) {
            let now = time(SystemTime::now());
            let debug = json!({ "type": kind, "step": step, "timestamp": now, "payload": payload });
            self.push(Mode::Debug, "debug", namespace, debug)?;
        }
        self.push(mode, name, namespace, payload)
    }

    pub(super) fn take(&mut self) -> Vec<Frame> {
        mem::take(&mut self.frames)
    }
}
