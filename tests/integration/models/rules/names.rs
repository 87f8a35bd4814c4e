//! What a model's name says about what it takes.

use serde_json::Value;

use super::check::text;

type Version = (u32, u32);

/// Reads `5.6` from `5.6-sol`.
fn dotted_version(name: &str) -> Option<Version> {
    let number = name.split('-').next()?;
    let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Gemini 3 or later.
pub fn is_gemini(body: &Value) -> bool {
    let name = text(&body["model"]).rsplit('/').next().unwrap_or_default();
    let version = name.strip_prefix("gemini-").and_then(dotted_version);
    version.is_some_and(|version| version >= (3, 0))
}

pub fn is_qwen(body: &Value) -> bool {
    text(&body["model"]).to_lowercase().contains("qwen")
}

/// One of OpenAI's models.
pub struct Gpt<'a> {
    pub name: &'a str,
    version: Version,
}

impl<'a> Gpt<'a> {
    pub fn of(body: &'a Value) -> Option<Self> {
        let name = text(&body["model"]);
        let version = match name {
            "o3" => (5, 0),
            "gpt-4o" | "gpt-4o-mini" => (4, 0),
            _ => dotted_version(name.strip_prefix("gpt-")?)?,
        };
        Some(Self { name, version })
    }

    pub fn can_reason(&self) -> bool {
        self.version >= (5, 0) && !self.name.contains("-chat")
    }

    /// Whether it reasons at this effort, which is null if the request names none.
    pub fn reasons(&self, effort: &Value) -> bool {
        let by_default = !((5, 1)..=(5, 4)).contains(&self.version);
        self.can_reason()
            && effort
                .as_str()
                .map_or(by_default, |effort| effort != "none")
    }

    pub fn always_reasons(&self) -> bool {
        self.name.contains("-astra") || (self.name.contains("-sol") && self.version >= (6, 1))
    }

    pub fn takes_tools_in_chat(&self, effort: &Value) -> bool {
        match self.version {
            version if version >= (5, 6) => effort == "none",
            version if version >= (5, 4) => effort == "none" || effort.is_null(),
            _ => true,
        }
    }

    pub fn is_only_for_responses(&self) -> bool {
        let marks = ["-pro", "-codex", "-cyber"];
        marks.iter().any(|mark| self.name.contains(mark))
    }
}

/// One of Anthropic's models, named `claude-<family>-<major>-<minor>`.
pub struct Claude<'a> {
    family: &'a str,
    version: Version,
}

impl<'a> Claude<'a> {
    pub fn of(body: &'a Value) -> Option<Self> {
        let mut words = text(&body["model"]).strip_prefix("claude-")?.split('-');
        let family = words.next()?;
        let major = words.next()?.parse().ok()?;
        // A date may follow the major version at once.
        let minor = words.next().filter(|word| word.len() < 3);
        let minor = minor.and_then(|word| word.parse().ok()).unwrap_or(0);
        Some(Self {
            family,
            version: (major, minor),
        })
    }

    fn is_fable_or_mythos(&self) -> bool {
        ["fable", "mythos"].contains(&self.family)
    }

    pub fn binds_thinking(&self) -> bool {
        self.version >= (5, 5) || (self.is_fable_or_mythos() && self.version >= (5, 1))
    }

    pub fn takes_a_forced_tool(&self) -> bool {
        self.family == "haiku" || !self.binds_thinking()
    }

    pub fn can_stop_thinking(&self) -> bool {
        self.family == "haiku" || !(self.is_fable_or_mythos() || self.binds_thinking())
    }

    pub fn thinks_by_default(&self) -> bool {
        self.version >= (5, 0)
    }

    pub fn takes_adaptive_thinking(&self) -> bool {
        self.version >= (4, 6)
    }

    pub fn takes_prefill(&self) -> bool {
        self.version < (4, 6)
    }

    pub fn takes_budget_and_sampling(&self) -> bool {
        self.version < (4, 7)
    }

    pub fn takes_system_turns(&self) -> bool {
        self.version >= (4, 8)
    }
}
