//! Our Lua scripts, and a call of one.

use std::sync::LazyLock;

use redis::{Cmd, ToRedisArgs};

use super::keys::Group;

pub(super) static THREADS: LazyLock<LuaScript> =
    LazyLock::new(|| LuaScript::new(include_str!("lua/threads.lua")));
pub(super) static ITEMS: LazyLock<LuaScript> =
    LazyLock::new(|| LuaScript::new(include_str!("lua/items.lua")));
pub(super) static ROWS: LazyLock<LuaScript> =
    LazyLock::new(|| LuaScript::new(include_str!("lua/rows.lua")));

pub(super) struct LuaScript {
    pub(super) source: &'static str,
    hash: String,
}

impl LuaScript {
    fn new(source: &'static str) -> Self {
        let hash = redis::Script::new(source).get_hash().to_owned();
        Self { source, hash }
    }

    /// A call of one of its operations, to add the arguments to.
    pub(super) fn call(&'static self, group: Group, keys: &[String], operation: &str) -> Request {
        let mut request = Request::new(group, "EVALSHA");
        request.script = Some(self);
        request.arg((&self.hash, keys.len(), keys, operation))
    }
}

/// A command on the keys of one group.
pub(super) struct Request {
    pub(super) group: Group,
    pub(super) command: Cmd,
    /// The script that the command calls, to load if the server does not have it.
    pub(super) script: Option<&'static LuaScript>,
}

impl Request {
    pub(super) fn new(group: Group, name: &str) -> Self {
        Self {
            group,
            command: redis::cmd(name),
            script: None,
        }
    }

    pub(super) fn arg(mut self, argument: impl ToRedisArgs) -> Self {
        self.command.arg(argument);
        self
    }
}
