//! The frames and streams as an AsyncAPI 3 document.
//!
//! `/ws` and `/sse` are channels with every frame that they carry. Each stream is a channel too, though it
//! has no connection of its own, so that its snapshot and its events have a place.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use tidewire_protocol::{ClientFrame, HubFrame, TOMBSTONE, Tombstone};

use super::{ANYONE, Content, Stream, bearer_scheme, identifier, placeholders};
use crate::transport::Site;

const ABOUT: &str = "The streams of a Tidewire hub, as the hub sees them: it sends what you receive. \
    Remember the `cursor` of the last frame that had one, and resume from it. You then get every event that \
    you may see, once and in order, or `resync_required` with a snapshot. Ignore fields and frame types that \
    you do not know.\n\n`/openapi.json` describes the HTTP routes, among them `/poll`, which gives the same \
    frames.";

/// The frames that only ever answer one from a client, and so have no place on `/sse`.
const REPLIES: [&str; 2] = ["result", "pong"];

type Frames = Map<String, Value>;

pub fn document(site: &Site, streams: &[Stream]) -> Value {
    let from_hub = frames::<HubFrame>(SchemaSettings::draft07().for_serialize());
    let mut from_client = frames::<ClientFrame>(SchemaSettings::draft07());
    for frame in from_client.values_mut() {
        frame["payload"]["properties"]["id"] =
            json!({ "type": ["number", "string"], "description": "Comes back in the frame that answers." });
    }
    let (sent, received): (Vec<_>, Vec<_>) = (from_hub.keys().collect(), from_client.keys().collect());
    let one_way: Vec<_> = from_hub.keys().filter(|name| !REPLIES.contains(&name.as_str())).collect();

    let mut channels = json!({
        "ws": {
            "address": "/ws",
            "description": "Any number of streams, and calls, as one JSON object in each message. \
                            Sign in with an `auth` frame, or a bearer token on the upgrade.",
            "servers": [{ "$ref": "#/servers/websocket" }],
            "messages": shared(&[&sent[..], &received].concat()),
        },
        "sse": {
            "address": "/sse",
            "description": "The stream named by `?stream=`, as server-sent events. A frame is one `data:` \
                            line, and its cursor is the `id:`. `/openapi.json` has the other parameters.",
            "servers": [{ "$ref": "#/servers/http" }],
            "messages": shared(&one_way),
        },
    });
    let mut operations = json!({
        "ws_receive": operation("receive", "ws", "What a client sends on the WebSocket", &received),
        "ws_send": operation("send", "ws", "What the hub sends on the WebSocket", &sent),
        "sse_send": operation("send", "sse", "What the hub sends as server-sent events", &one_way),
    });
    let settings = SchemaSettings::draft07().with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut of_streams) = (settings.for_serialize().into_generator(), Frames::new());
    for stream in streams {
        let id = format!("stream_{}", identifier(stream.name));
        let messages = messages(stream, &mut schemas);
        let names: Vec<_> = messages.keys().collect();
        channels[&id] = channel(stream, &names);
        operations[&id] = operation("send", &id, stream.summary, &names);
        of_streams.extend(messages);
        if !stream.keys.contains(&ANYONE) {
            let scheme = |name| json!({ "$ref": format!("#/components/securitySchemes/{name}") });
            operations[&id]["security"] = stream.keys.iter().map(|key| scheme(key.name)).collect();
        }
    }

    let keys = streams.iter().flat_map(|stream| &stream.keys).filter(|&&key| key != ANYONE);
    json!({
        "asyncapi": "3.0.0",
        "info": {
            "title": "Tidewire",
            "version": env!("CARGO_PKG_VERSION"),
            "description": ABOUT,
            "license": { "name": env!("CARGO_PKG_LICENSE") },
        },
        "defaultContentType": "application/json",
        "servers": { "http": server(&site.public_url), "websocket": server(&site.fill("{{WS_URL}}")) },
        "channels": channels,
        "operations": operations,
        "components": {
            "messages": Map::from_iter(from_hub.into_iter().chain(from_client).chain(of_streams)),
            "schemas": schemas.take_definitions(true),
            "securitySchemes": Map::from_iter(keys.map(bearer_scheme)),
        },
    })
}

/// A message for each variant of `T`, under the name in its `type`.
fn frames<T: JsonSchema>(settings: SchemaSettings) -> Frames {
    let schema = settings.with(|it| it.inline_subschemas = true).into_generator().into_root_schema_for::<T>();
    let variants = schema.get("oneOf").and_then(Value::as_array).expect("frames are a tagged enum");
    let message = |payload: &Value| {
        let name = payload["properties"]["type"]["const"].as_str().expect("the tag is `type`");
        (name.into(), json!({ "name": name, "payload": payload }))
    };
    variants.iter().map(message).collect()
}

fn shared(names: &[&String]) -> Frames {
    names
        .iter()
        .map(|&name| (name.clone(), json!({ "$ref": format!("#/components/messages/{name}") })))
        .collect()
}

fn operation(action: &str, channel: &str, summary: &str, names: &[&String]) -> Value {
    let messages =
        names.iter().map(|name| json!({ "$ref": format!("#/channels/{channel}/messages/{name}") }));
    json!({
        "action": action,
        "summary": summary,
        "channel": { "$ref": format!("#/channels/{channel}") },
        "messages": Value::from_iter(messages),
    })
}

/// The frames that hold a stream's snapshot and its events. Streams with one prefix share their events.
fn messages(stream: &Stream, schemas: &mut SchemaGenerator) -> Frames {
    let frame = |name: &str| json!({ "$ref": format!("#/components/messages/{name}/payload") });
    let narrowed = |frame, fields| json!({ "payload": { "allOf": [frame, { "properties": fields }] } });
    let opening = json!({ "oneOf": [frame("subscribed"), frame("resync_required")] });
    let snapshot = narrowed(opening, json!({ "snapshot": stream.snapshot.to_schema(schemas) }));
    let mut messages = Frames::from_iter([(format!("{}.snapshot", identifier(stream.name)), snapshot)]);

    let named = Vec::from_iter(stream.events.iter().flat_map(|(names, _)| *names).chain(&[TOMBSTONE]));
    let mut event = |names: &[&str], data: &Content| {
        let name =
            if names.is_empty() { json!({ "not": { "enum": named } }) } else { json!({ "enum": names }) };
        narrowed(frame("event"), json!({ "name": name, "data": data.to_schema(schemas) }))
    };
    let prefix = stream.name.split(':').next().unwrap_or_default();
    for (names, data) in &stream.events {
        let key = match names {
            [only] => only,
            [first, rest @ ..] => {
                let subject = first.split('.').next().unwrap_or_default();
                if rest.iter().all(|name| name.starts_with(subject)) { subject } else { "event" }
            }
            [] => "event",
        };
        let earlier = messages.insert(format!("{prefix}.{key}"), event(names, data));
        assert!(earlier.is_none(), "two groups of events on {} would be called {key}", stream.name);
    }
    if !stream.events.iter().any(|(names, _)| names.contains(&TOMBSTONE)) {
        messages.insert(TOMBSTONE.into(), event(&[TOMBSTONE], &Content::of::<Tombstone>()));
    }
    messages
}

fn channel(stream: &Stream, messages: &[&String]) -> Value {
    let mut channel = json!({
        "address": stream.name,
        "summary": stream.summary,
        "description": "A stream: give its address as `stream` to `subscribe` on `/ws`, or to `/sse`.",
        "messages": shared(messages),
    });
    for name in placeholders(stream.name) {
        channel["parameters"][name] = json!({});
    }
    channel
}

fn server(url: &str) -> Value {
    let (protocol, rest) = url.split_once("://").expect("the public URL was checked at the start");
    match rest.split_once('/') {
        Some((host, path)) => json!({ "protocol": protocol, "host": host, "pathname": format!("/{path}") }),
        None => json!({ "protocol": protocol, "host": rest }),
    }
}
