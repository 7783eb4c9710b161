//! The routes as an OpenAPI 3.1 document.

use std::collections::BTreeMap;

use http::StatusCode;
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use tidewire_protocol::Cursor;

use super::{
    ANYONE, Content, Operation, Section, Tokens, bearer_scheme,
    content::{JSON, request_generator},
    identifier, placeholders,
};
use crate::transport::Site;

const ABOUT: &str = "The HTTP routes of a Tidewire hub. Every JSON route can also be run by a `call` frame \
    on the WebSocket, which `/asyncapi.json` describes.\n\nA body is read as JSON whatever its \
    `Content-Type`, and an empty one is `{}`. The hub forgives more than these schemas allow, such as stray \
    spaces and letter case. Ignore fields of an answer that you do not know.";

const REFUSED: &str = "Refused; the message says why. 401: the token is missing, unknown or expired. \
    403: it gives no right to this, or its member is banned. 429 and 5XX: try again";

pub fn document(site: &Site, sections: &[Section]) -> Value {
    let mut schemas = Schemas::new();
    let (mut paths, mut refusals) = (json!({}), Map::new());
    let (mut tags, mut keys) = (BTreeMap::new(), Map::new());
    for section in sections {
        let Some((tag, about)) = section.heading else { continue };
        tags.insert(tag, about);
        let content = schemas.answer(&section.error);
        let headers = json!({ "Retry-After": {
            "description": "With a 429 or a 503: the seconds to wait before trying again",
            "schema": { "type": "integer", "minimum": 1 },
        }});
        let shape = content[JSON]["schema"]["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        let shape = shape.expect("an error body is a named type");
        let refusal = format!("#/components/responses/{shape}");
        refusals
            .insert(shape.into(), json!({ "description": REFUSED, "headers": headers, "content": content }));
        for operation in section.endpoints.iter().map(|endpoint| &endpoint.operation) {
            keys.extend(operation.keys.iter().filter(|&&key| key != ANYONE).map(bearer_scheme));
            // The router marks a parameter that takes the rest of the path; OpenAPI has no such mark.
            let path = operation.path.replace("{*", "{");
            let method = operation.method.as_str().to_lowercase();
            paths[&path][&method] = describe(operation, &method, &path, tag, &mut schemas);
            paths[&path][&method]["responses"] = responses(operation, &refusal, &mut schemas);
        }
    }
    let stored_at = schemas.answers.subschema_for::<Cursor>();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Tidewire",
            "version": env!("CARGO_PKG_VERSION"),
            "description": ABOUT,
            "license": { "name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE") },
        },
        "servers": [{ "url": site.public_url }],
        "tags": Value::from_iter(tags.iter().map(|(name, about)| json!({ "name": name, "description": about }))),
        "paths": paths,
        "components": {
            "schemas": schemas.answers.take_definitions(true),
            "responses": refusals,
            "securitySchemes": keys,
            "parameters": { "idempotency_key": {
                "name": "Idempotency-Key",
                "in": "header",
                "description": "A repeat within 10 minutes gets the first answer and writes nothing. \
                                The same key with another request is a 422",
                "schema": { "type": "string", "maxLength": 255 },
            }},
            "headers": {
                "stored_at": { "description": "Where the write is stored", "schema": stored_at },
                "replayed": {
                    "description": "Present if the write had been stored before, and this request stored nothing",
                    "schema": { "const": "true" },
                },
            },
        },
    })
}

fn describe(operation: &Operation, method: &str, path: &str, section: &str, schemas: &mut Schemas) -> Value {
    let (summary, rest) = operation.summary.split_once('\n').unwrap_or((&operation.summary, ""));
    let security =
        operation.keys.iter().map(|&key| if key == ANYONE { json!({}) } else { json!({ key.name: [] }) });
    let parameters = parameters(operation, path);
    without_nulls(json!({
        "operationId": format!("{method}_{}", identifier(path)),
        "tags": [section],
        "summary": summary,
        "description": (!rest.is_empty()).then(|| rest.trim()),
        "security": Value::from_iter(security),
        "parameters": (!parameters.is_empty()).then_some(parameters),
        "requestBody": operation.body.as_ref().map(|body| schemas.request(body)),
    }))
}

fn parameters(operation: &Operation, path: &str) -> Vec<Value> {
    let text = |name: &str, place, required| {
        let about = operation.notes.iter().find(|(noted, _)| *noted == name).map(|(_, about)| about);
        let schema = json!({ "type": "string" });
        json!({ "name": name, "in": place, "required": required, "description": about, "schema": schema })
    };
    let mut parameters: Vec<_> = placeholders(path).map(|name| text(name, "path", true)).collect();

    let query = operation.query.as_ref().map_or(&Value::Null, Content::request_schema);
    for (name, field) in query["properties"].as_object().into_iter().flatten() {
        let required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let mut schema = never_null(field.clone());
        let about = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        parameters.push(
            json!({ "name": name, "in": "query", "required": required, "description": about, "schema": schema }),
        );
    }

    if operation.tokens == Tokens::OrTicket {
        let mut ticket = text("ticket", "query", false);
        ticket["description"] = "From `POST /api/v1/tickets`, in place of a bearer token.".into();
        parameters.push(ticket);
    }
    parameters.extend(operation.headers.iter().map(|name| text(name, "header", false)));
    parameters.extend(operation.stores.then(|| json!({ "$ref": "#/components/parameters/idempotency_key" })));
    parameters.into_iter().map(without_nulls).collect()
}

/// In a query, a field that is optional is left out: there is no way to write null.
fn never_null(mut schema: Value) -> Value {
    for (keyword, null) in
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))]
    {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
    schema
}

fn responses(operation: &Operation, refusal: &str, schemas: &mut Schemas) -> Value {
    let mut responses = json!({ "default": { "$ref": refusal } });
    for (status, when) in &operation.refusals {
        responses[status.to_string()] = json!({ "$ref": refusal, "description": when });
    }
    for (status, content) in &operation.answers {
        let response = &mut responses[status.to_string()];
        response["description"] =
            json!(StatusCode::from_u16(*status).ok().and_then(|it| it.canonical_reason()));
        for (media_type, body) in schemas.answer(content) {
            response["content"][media_type] = body;
        }
        if operation.stores {
            response["headers"] = json!({
                "Tidewire-Cursor": { "$ref": "#/components/headers/stored_at" },
                "Idempotent-Replayed": { "$ref": "#/components/headers/replayed" },
            });
        }
    }
    responses
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// A type has two schemas: an `Option` may be left out of a request, but is null in an answer.
struct Schemas {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Schemas {
    fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self { requests: request_generator(), answers: settings.for_serialize().into_generator() }
    }

    fn request(&mut self, body: &Content) -> Value {
        let content = content(body, &mut self.requests);
        let schema = content.get(JSON).map_or(&Value::Null, |json| &json["schema"]);
        let takes_any_bytes = content.get("*/*").is_some();
        let may_be_empty = takes_any_bytes || (schema["type"] == "object" && schema["required"][0].is_null());
        json!({ "required": !may_be_empty, "content": content })
    }

    fn answer(&mut self, body: &Content) -> Map<String, Value> {
        content(body, &mut self.answers)
    }
}

fn content(body: &Content, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let described = without_nulls(json!({ "schema": body.to_schema(generator) }));
    body.media_type.map(|media_type| (media_type.into(), described)).into_iter().collect()
}
