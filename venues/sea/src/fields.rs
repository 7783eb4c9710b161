//! The fields of a body or a query. Each error names its field. Null and blank both mean absent.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tidewire_core::{refusal::Refusal, text};
use tidewire_protocol::Timestamp;

use super::model::{Id, Metadata};

const MAX_METADATA_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Fields(pub Metadata);

pub fn invalid(field: &str, fault: &str) -> Refusal {
    Refusal::invalid("validation_failed", format!("`{field:.60}` {fault}"))
}

impl Fields {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Whether it is given, even if blank. Libraries write null for a field that was not set.
    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| !value.is_null())
    }

    fn value(&self, name: &str) -> Option<&Value> {
        self.0
            .get(name)
            .filter(|value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }

    pub fn raw(&self, name: &str) -> Result<Option<&str>, Refusal> {
        self.value(name)
            .map(|value| value.as_str().map(str::trim).ok_or_else(|| invalid(name, "must be a string")))
            .transpose()
    }

    /// One line of at most `max_chars`.
    pub fn text(&self, name: &str, max_chars: usize) -> Result<Option<String>, Refusal> {
        text::optional(name, self.raw(name)?, max_chars)
    }

    pub fn required(&self, name: &str, max_chars: usize) -> Result<String, Refusal> {
        text::required(name, self.raw(name)?, max_chars)
    }

    pub fn speech(&self, name: &str) -> Result<String, Refusal> {
        text::speech(name, self.raw(name)?)
    }

    /// An id or a keyword, in lower case.
    pub fn key(&self, name: &str) -> Result<Option<Id>, Refusal> {
        Ok(self.text(name, 200)?.as_deref().map(text::key))
    }

    /// A handle, with or without its `@`. Two that look alike in these cheap ways are the same.
    pub fn handle(&self, name: &str) -> Result<Option<Id>, Refusal> {
        let narrow = |c: char| match c {
            '\u{ff01}'..='\u{ff5e}' => char::from((c as u32 - 0xfee0) as u8),
            _ => c,
        };
        let plain: String = self
            .text(name, 64)?
            .unwrap_or_default()
            .chars()
            .filter(|&c| !text::is_invisible(c))
            .map(narrow)
            .collect();
        Ok(text::optional_key(Some(plain.trim_start_matches('@'))))
    }

    /// A variant of `T`, by its name in any case.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let choose = |word: Id| {
            T::deserialize(Value::from(word.as_str())).map_err(|why| invalid(name, &format!("is an {why}")))
        };
        self.key(name)?.map(choose).transpose()
    }

    pub fn required_choice<T: DeserializeOwned>(&self, name: &str) -> Result<T, Refusal> {
        self.choice(name)?.ok_or_else(|| text::missing(name))
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>, Refusal> {
        let read = |value: &Value| {
            value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
        };
        self.value(name).map(|value| read(value).ok_or_else(|| invalid(name, "must be a number"))).transpose()
    }

    /// A whole number from 1 up.
    pub fn count(&self, name: &str) -> Result<Option<u32>, Refusal> {
        match self.number(name)? {
            Some(number) if number < 1.0 || number.fract() != 0.0 => {
                Err(invalid(name, "must be a whole number, at least 1"))
            }
            number => Ok(number.map(|number| number as u32)),
        }
    }

    pub fn switch(&self, name: &str) -> Result<bool, Refusal> {
        match self
            .value(name)
            .map(|value| value.to_string().trim_matches(['"', ' ']).to_ascii_lowercase())
            .as_deref()
        {
            Some("true" | "1" | "1.0") => Ok(true),
            Some("false" | "0" | "0.0") => Ok(false),
            _ => Err(invalid(name, "must be true or false")),
        }
    }

    /// A switch that is off when absent.
    pub fn is_on(&self, name: &str) -> Result<bool, Refusal> {
        self.value(name).map_or(Ok(false), |_| self.switch(name))
    }

    pub fn time(&self, name: &str) -> Result<Option<Timestamp>, Refusal> {
        let read = |typed: &str| {
            typed.parse().map_err(|_| {
                invalid(name, "must be a time such as 2026-03-10T11:00:00Z, before the year 9999")
            })
        };
        self.raw(name)?.map(read).transpose()
    }

    pub fn future_time(&self, name: &str, now: Timestamp) -> Result<Option<Timestamp>, Refusal> {
        match self.time(name)? {
            Some(time) if time <= now => Err(invalid(name, "must be in the future")),
            time => Ok(time),
        }
    }

    pub fn nested(&self, name: &str) -> Result<Option<Self>, Refusal> {
        let read = |value: &Value| {
            value.as_object().cloned().map(Self).ok_or_else(|| invalid(name, "must be an object"))
        };
        self.value(name).map(read).transpose()
    }

    /// `metadata`, laid key by key over `base`.
    pub fn metadata(&self, mut base: Metadata) -> Result<Metadata, Refusal> {
        base.extend(self.nested("metadata")?.unwrap_or_default().0);
        if tidewire_core::transport::json(&base).len() > MAX_METADATA_BYTES {
            return Err(invalid("metadata", &format!("may hold at most {MAX_METADATA_BYTES} bytes")));
        }
        Ok(base)
    }
}
