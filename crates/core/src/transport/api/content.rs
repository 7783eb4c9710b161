//! What a request or an answer holds.

use std::sync::{Arc, OnceLock};

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

pub(super) const JSON: &str = "application/json";

type MakeSchema = dyn Fn(&mut SchemaGenerator) -> Value + Send + Sync;

/// A media type, with a schema if it is JSON.
#[derive(Clone)]
pub struct Content {
    pub(super) media_type: Option<&'static str>,
    schema: Option<Arc<MakeSchema>>,
    request_schema: OnceLock<Value>,
}

impl Content {
    /// No body.
    pub const fn empty() -> Self {
        Self { media_type: None, schema: None, request_schema: OnceLock::new() }
    }

    /// JSON as `T` reads it in a request, and as `T` writes it in an answer.
    pub fn of<T: JsonSchema + ?Sized>() -> Self {
        Self::made(|generator| generator.subschema_for::<T>().into())
    }

    /// JSON by a schema made elsewhere. It is copied into the document, so it must hold no `$ref`.
    pub fn schema(schema: impl Into<Schema>) -> Self {
        let schema = schema.into().to_value();
        Self::made(move |_| schema.clone())
    }

    /// Anything but JSON: `text/plain`, or `*/*` for a file.
    pub const fn media(media_type: &'static str) -> Self {
        Self { media_type: Some(media_type), schema: None, request_schema: OnceLock::new() }
    }

    /// The same JSON inside an envelope, whose schema `wrap` makes.
    pub fn within(self, wrap: fn(Value) -> Value) -> Self {
        Self::made(move |generator| wrap(self.to_schema(generator).unwrap_or_default()))
    }

    /// An object with the fields of both.
    pub fn and(self, more: Self) -> Self {
        Self::made(
            move |generator| json!({ "allOf": [self.to_schema(generator), more.to_schema(generator)] }),
        )
    }

    fn made(schema: impl Fn(&mut SchemaGenerator) -> Value + Send + Sync + 'static) -> Self {
        Self { media_type: Some(JSON), schema: Some(Arc::new(schema)), request_schema: OnceLock::new() }
    }

    /// The schema that a request is read by, in one piece.
    pub(super) fn request_schema(&self) -> &Value {
        self.request_schema.get_or_init(|| self.to_schema(&mut request_generator()).unwrap_or_default())
    }

    pub(super) fn to_schema(&self, generator: &mut SchemaGenerator) -> Option<Value> {
        self.schema.as_ref().map(|make| make(generator))
    }
}

/// It writes each type out in place, so a request's names cannot clash with those of answers.
pub(super) fn request_generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true).into_generator()
}
