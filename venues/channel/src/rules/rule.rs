//! One rule, as an operator writes it.

use std::{collections::BTreeSet, time::Duration};

use schemars::JsonSchema;
use serde::Serialize;
use tidewire_core::limits;
use toml::{Table, Value};

use super::{PUBLIC, pattern::Pattern};

const KEYS: &str = "match, subscribe, publish, cancel, presence, show_sender, expire_after, retain_age, retain_events, retain_bytes";

/// Who has a right on a channel, besides the admin and the tokens that list it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ChannelAudience")]
pub enum Audience {
    /// Nobody else.
    Token,
    /// The `sub` that stands at `{sub}` in its name.
    Owner,
    /// Every token that has a `sub`.
    SignedIn,
    Anyone,
}

/// What differs from the defaults on the channels that match a pattern.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// Absent in the rule that takes all other channels.
    pub(super) pattern: Option<Pattern>,
    pub(super) subscribe: Option<Audience>,
    pub(super) publish: Option<Audience>,
    pub(super) cancel: Option<Audience>,
    pub(super) presence: bool,
    pub(super) show_sender: Option<bool>,
    pub(super) expire_after: Option<Duration>,
    pub(super) retain_age: Option<Duration>,
    pub(super) retain_events: Option<u64>,
    pub(super) retain_bytes: Option<u64>,
}

impl Rule {
    /// Reads an inline TOML table, or an array of them. The error names the rule and its mistake.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, String> {
        let expected = r#"expected a rule such as { match = "run/{sub}/*", subscribe = "owner" }"#;
        let tables = match text
            .trim()
            .parse()
            .map_err(|why: toml::de::Error| format!("{expected}: {}", why.message()))?
        {
            Value::Array(tables) => tables,
            one => vec![one],
        };
        tables.iter().map(|table| Self::read(table.as_table().ok_or(expected)?)).collect()
    }

    fn read(table: &Table) -> Result<Self, String> {
        let (mut rule, mut seen) = (Self::default(), BTreeSet::new());
        let filled = table.iter().try_for_each(|(typed, value)| {
            let key = typed.trim().to_ascii_lowercase().replace('-', "_");
            rule.set(&key, value).map_err(|why| format!("`{typed:.40}` {why}"))?;
            if seen.insert(key) { Ok(()) } else { Err(format!("`{typed}` is set twice")) }
        });
        let name = table.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case("match"));
        let name = name
            .map_or_else(|| Value::from(table.clone()).to_string(), |(_, pattern)| format!("for {pattern}"));
        filled
            .and_then(|()| rule.check())
            .map(|()| rule)
            .map_err(|why| format!("the rule {name:.300}: {why}"))
    }

    /// The error completes a sentence about the key.
    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        let wrong = |why: &str| format!("is {value}; {why}");
        let audience = || match text.to_ascii_lowercase().replace(['_', ' '], "-").as_str() {
            "token" => Ok(Some(Audience::Token)),
            "owner" => Ok(Some(Audience::Owner)),
            "signed-in" => Ok(Some(Audience::SignedIn)),
            "anyone" if key == "subscribe" => Ok(Some(Audience::Anyone)),
            _ if key == "subscribe" => Err(wrong("expected token, owner, signed-in or anyone")),
            _ => Err(wrong("expected token, owner or signed-in")),
        };
        let flag = || text.to_ascii_lowercase().parse::<bool>().map_err(|_| wrong("expected true or false"));
        let time = || limits::duration(&text).map(Some).map_err(|why| wrong(&why));
        match key {
            "match" => {
                self.pattern = Some(Pattern::new(value.as_str().ok_or_else(|| wrong("expected a string"))?)?)
            }
            "subscribe" => self.subscribe = audience()?,
            "publish" => self.publish = audience()?,
            "cancel" => self.cancel = audience()?,
            "presence" => self.presence = flag()?,
            "show_sender" => self.show_sender = Some(flag()?),
            "expire_after" => self.expire_after = time()?,
            "retain_age" => self.retain_age = time()?,
            "retain_bytes" => {
                self.retain_bytes = Some(limits::size(&text).map_err(|why| wrong(&why))? as u64)
            }
            "retain_events" => {
                let count = text.parse().ok().filter(|&count| count > 0);
                self.retain_events = Some(count.ok_or_else(|| wrong("expected a whole number above zero"))?);
            }
            _ => return Err(format!("is no key of a rule; they are {KEYS}")),
        }
        Ok(())
    }

    fn check(&self) -> Result<(), String> {
        let pattern = self.pattern.as_ref().ok_or("it needs `match`, the names that it is for")?;
        if [self.subscribe, self.publish, self.cancel].contains(&Some(Audience::Owner)) && !pattern.has_sub()
        {
            return Err("`owner` needs `{sub}` in `match`, to say who that is".into());
        }
        let unless_shown = "`presence` would tell them who is there; set `show_sender = true` to allow that";
        match (self.presence, self.show_sender, self.subscribe) {
            (true, Some(false), _) => {
                Err("`presence` shows who is there, so `show_sender` must not be false".into())
            }
            (true, None, Some(Audience::Anyone)) => Err(format!("anyone may follow it, and {unless_shown}")),
            (true, None, None) if pattern.reaches(PUBLIC) => Err(format!(
                "anyone may follow its channels that start with `{PUBLIC}`, unless you set `subscribe`, and {unless_shown}"
            )),
            _ => Ok(()),
        }
    }
}
