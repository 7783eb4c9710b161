//! Reading the events that a publisher sends.
//!
//! They are no [`Body`](tidewire_core::transport::api::Body), since `data` must pass through as it was written.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{
    Deserialize,
    de::{
        DeserializeOwned, IgnoredAny, IntoDeserializer,
        value::{self, MapDeserializer},
    },
};
use serde_json::value::RawValue;
use smol_str::SmolStr;
use tidewire_core::{
    Refusal, Result, json, text,
    transport::{Call, api::InputError},
};
use tidewire_protocol::{Encoding, Op, Status};

use crate::{
    event::{self, Action, Change, Event, Json, Published},
    producers::Sequence,
};

pub const MAX_BATCH: usize = 1000;
const MAX_NAME_BYTES: usize = 128;
const MAX_KEY_BYTES: usize = 255;
const MAX_LEASE_SECONDS: u16 = 3600;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEvent<'a> {
    /// Any JSON. It comes out as it went in, but for white space between tokens. With `append` it is a string. It is
    /// required except with `end`, where it replaces the entry's, and with `remove`.
    #[serde(borrow, default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
    /// `message` unless given.
    #[schemars(length(max = MAX_NAME_BYTES))]
    name: Option<SmolStr>,
    /// The entry that it changes.
    #[schemars(length(min = 1, max = MAX_KEY_BYTES))]
    key: Option<SmolStr>,
    /// What it does to that entry; `set` unless given.
    #[schemars(with = "Option<Op>")]
    op: Option<SmolStr>,
    /// With `end`; `done` unless given.
    #[schemars(extend("enum" = ["done", "failed", "cancelled", null]))]
    status: Option<SmolStr>,
    /// With `set` or `append`: the entry is ended or removed after this long without a write.
    #[schemars(with = "Option<u16>", range(min = 1, max = MAX_LEASE_SECONDS))]
    #[serde(borrow)]
    lease_seconds: Option<&'a RawValue>,
    /// Without a `key`: `data` is a string that stands for bytes.
    #[schemars(with = "Option<Encoding>")]
    encoding: Option<SmolStr>,
    /// Only `/api/v1/events` takes it.
    #[schemars(skip)]
    pub channel: Option<SmolStr>,
}

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::invalid("invalid_body", message.into())
}

/// The items of a batch.
pub fn items(array: &str) -> Result<Vec<&RawValue>> {
    let items: Vec<&RawValue> = json::parse(array).map_err(InputError::Syntax)?;
    if !(1..=MAX_BATCH).contains(&items.len()) {
        let message = format!("a batch holds 1 to {MAX_BATCH} events, not {}", items.len());
        return Err(Refusal::invalid("invalid_batch", message));
    }
    Ok(items)
}

/// Reads a JSON object whose fields may be raw JSON.
pub fn object<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    // Serde alone would also take an array for a struct, and it quotes the value at fault, however large.
    let read = if text.starts_with('{') { json::parse(text) } else { Err(InputError::NoObject.to_string()) };
    let read = read.or_else(|why| in_lower_case(text).ok_or(why));
    read.map_err(|why| match json::parse::<IgnoredAny>(text) {
        Ok(_) => invalid(format!("{why:.400}")),
        Err(syntax) => InputError::Syntax(syntax).into(),
    })
}

/// Reads an object whose fields have capitals or spaces in their names. None for any other, or if that does not help.
fn in_lower_case<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    let (fields, plain) = (serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok()?, |name: &str| {
        name.trim().to_ascii_lowercase()
    });
    fields.keys().find(|name| plain(name) != **name)?;
    T::deserialize(MapDeserializer::new(fields.iter().map(|(name, &value)| (plain(name), value)))).ok()
}

/// One of a field's few values, in any letter case.
fn choice<T: DeserializeOwned>(field: &str, typed: Option<&str>, expected: &str) -> Result<Option<T>> {
    let read = |typed: SmolStr| {
        let wrong =
            |_: value::Error| invalid(format!("`{field}` is `{:.40}`; expected {expected}", typed.as_str()));
        T::deserialize(typed.as_str().into_deserializer()).map_err(wrong)
    };
    text::optional_key(typed).map(read).transpose()
}

fn only_with(field: &str, is_misplaced: bool, place: &str) -> Result<()> {
    if is_misplaced { Err(invalid(format!("`{field}` goes only with {place}"))) } else { Ok(()) }
}

impl NewEvent<'_> {
    /// The event that the caller asks for. The rules of entries complete it.
    pub fn check(self, call: &Call, producer: Option<Sequence>) -> Result<Event> {
        let (name, data) = (self.name()?, self.data(call.hub.limits().max_event_bytes)?);
        let op = choice("op", self.op.as_deref(), "set, append, end or remove")?;
        let encoding = choice("encoding", self.encoding.as_deref(), "base64")?;
        let (by, producer) = (call.who().subject().map(Into::into), producer.map(Box::new));
        only_with("status", self.status.is_some() && op != Some(Op::End), r#"`"op":"end"`"#)?;

        let Some(key) = self.key()? else {
            only_with("op", op.is_some(), "a `key`")?;
            only_with("lease_seconds", self.lease_seconds.is_some(), "a `key`")?;
            let (name, data) = (name.unwrap_or(event::MESSAGE.into()), data.ok_or_else(missing_data)?);
            let is_base64 =
                || json::parse::<String>(data.get()).is_ok_and(|text| BASE64_STANDARD.decode(text).is_ok());
            if encoding.is_some() && !is_base64() {
                return Err(invalid(
                    "with this `encoding`, `data` must be a string of base64, with its padding",
                ));
            }
            return Ok(Event::Published(Published { name, data, by, encoding, producer }.into()));
        };
        only_with("encoding", encoding.is_some(), "an event that has no `key`")?;
        let action = self.action(op.unwrap_or(Op::Set), data.map(Json::from))?;
        Ok(Event::Entry(Change { key, action, name, by, by_hub: false, producer }.into()))
    }

    fn name(&self) -> Result<Option<SmolStr>> {
        let Some(name) = self.name.as_deref().map(str::trim).filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        if let Some(own) = event::RESERVED.iter().find(|own| own.eq_ignore_ascii_case(name)) {
            return Err(invalid(format!("the `name` {own} is the hub's own; choose another")));
        }
        if name.len() > MAX_NAME_BYTES {
            return Err(invalid(format!("the limit for `name` is {MAX_NAME_BYTES} bytes")));
        }
        Ok(Some(name.into()))
    }

    fn data(&self, max: usize) -> Result<Option<Box<RawValue>>> {
        let data = self.data.map(json::compact);
        match data.as_ref().map_or(0, |data| data.get().len()) {
            bytes if bytes > max => Err(Refusal::too_large(format!(
                "`data` is {bytes} bytes, and the limit for an event is {max}"
            ))),
            _ => Ok(data.map(|data| data.into_owned())),
        }
    }

    fn key(&self) -> Result<Option<SmolStr>> {
        match self.key.as_deref().map(str::trim) {
            Some(key) if key.is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) => {
                Err(invalid(format!("`key` must be 1 to {MAX_KEY_BYTES} bytes, without control characters")))
            }
            key => Ok(key.map(Into::into)),
        }
    }

    fn action(&self, op: Op, data: Option<Json>) -> Result<Action> {
        let lease = self.lease_seconds.map(|typed| {
            let seconds: f64 = typed.get().trim_matches(['"', ' ']).parse().unwrap_or_default();
            let is_valid = seconds.fract() == 0.0 && (1.0..=MAX_LEASE_SECONDS.into()).contains(&seconds);
            let wrong =
                || invalid(format!("`lease_seconds` must be a whole number from 1 to {MAX_LEASE_SECONDS}"));
            is_valid.then_some(seconds as u16).ok_or_else(wrong)
        });
        let lease = lease.transpose()?;
        only_with(
            "lease_seconds",
            lease.is_some() && matches!(op, Op::End | Op::Remove),
            "`set` or `append`",
        )?;
        match (op, data) {
            (Op::Set | Op::Append, None) => Err(missing_data()),
            (Op::Set, Some(data)) => Ok(Action::Set { data, lease }),
            (Op::Append, Some(data)) if data.get().starts_with('"') => {
                Ok(Action::Append { data, lease, half: None })
            }
            (Op::Append, Some(_)) => Err(invalid("with `append`, `data` must be a string")),
            (Op::End, data) => {
                let expected = "done, failed or cancelled";
                match choice("status", self.status.as_deref(), expected)?.unwrap_or(Status::Done) {
                    own @ (Status::Streaming | Status::Abandoned) => {
                        Err(invalid(format!("`status` is `{}`; expected {expected}", own.as_str())))
                    }
                    status => Ok(Action::End { status, data: data.unwrap_or_else(event::null), text: None }),
                }
            }
            (Op::Remove, Some(data)) if data.get() != "null" => Err(invalid("`remove` takes no `data`")),
            (Op::Remove, _) => Ok(Action::Remove),
        }
    }
}

fn missing_data() -> Refusal {
    invalid("missing field `data`")
}
