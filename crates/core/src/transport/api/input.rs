//! What a handler takes from a request.

use serde_json::Value;

use super::{Content, InputError, Operation, Upload, lenient};
use crate::{
    Result,
    json::{self, Fields, Object},
    transport::Call,
};

/// An argument of a handler, between its [`Access`](super::Access) and its [`Call`].
pub trait Input<S>: Sized + Send + 'static {
    /// Says what it reads.
    fn describe(operation: &mut Operation);

    /// Reads it from a request that has been admitted.
    fn read(call: &Call, state: &S) -> Result<Self>;
}

/// Nothing, for code that is generic over an input.
impl<S> Input<S> for () {
    fn describe(_: &mut Operation) {}

    fn read(_: &Call, _: &S) -> Result<Self> {
        Ok(())
    }
}

/// The state that the route's [`Api`](super::Api) was made with.
pub struct State<S>(pub S);

impl<S: Clone + Send + 'static> Input<S> for State<S> {
    fn describe(_: &mut Operation) {}

    fn read(_: &Call, state: &S) -> Result<Self> {
        Ok(Self(state.clone()))
    }
}

/// The body, which is a JSON object with the fields of `T`. [`conform`](super::conform) says what is forgiven.
pub struct Body<T>(pub T);

impl<S, T: Fields> Input<S> for Body<T> {
    fn describe(operation: &mut Operation) {
        operation.body(Content::of::<T>());
    }

    fn read(call: &Call, _: &S) -> Result<Self> {
        let schema = call.endpoint.operation.body.as_ref().expect("it was described").request_schema();
        Ok(Self(lenient::read_fields(lenient::conform(schema, call.text()?)?)?))
    }
}

/// The query, whose parameters are the fields of `T`. It is read as leniently as a [`Body`].
pub struct Query<T>(pub T);

impl<S, T: Fields> Input<S> for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query = Some(Content::of::<T>());
    }

    fn read(call: &Call, _: &S) -> Result<Self> {
        Ok(Self(parameters(call).and_then(lenient::read_fields).map_err(InputError::in_query)?))
    }
}

/// A parameter that is marked `x-repeatable` gets all its values, with commas between them.
fn parameters(Call { head, endpoint, .. }: &Call) -> Result<Object, InputError> {
    let (schema, mut given) =
        (endpoint.operation.query.as_ref().expect("it was described").request_schema(), Object::new());
    if schema["additionalProperties"] == false {
        require_known(head.uri.query().unwrap_or_default(), schema)?;
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let value = if field["x-repeatable"] == true {
            Some(Vec::from_iter(head.query_values(name)).join(","))
        } else {
            head.query_value(name)?
        };
        given.extend(value.map(|value| (name.clone(), Value::String(value))));
    }
    lenient::conform(schema, json::raw(&given).get())
}

/// Where passing over a parameter would do harm, a misspelt or a blank one is refused.
fn require_known(query: &str, schema: &Value) -> Result<(), InputError> {
    let known = Vec::from_iter(
        schema["properties"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str)),
    );
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        if !known.iter().any(|known| known.eq_ignore_ascii_case(name.trim())) {
            let takes = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(InputError::wrong(
                &name,
                format!("is no parameter of this route, which takes {takes}"),
            ));
        }
        if value.trim().is_empty() {
            return Err(InputError::wrong(&name, "is blank; give it a value, or leave it out"));
        }
    }
    Ok(())
}

impl<S> Input<S> for Upload {
    fn describe(operation: &mut Operation) {
        operation.body(Content::media("*/*"));
        (operation.streams_body, operation.needs_http) = (true, true);
    }

    fn read(call: &Call, _: &S) -> Result<Self> {
        let body = call.upload.lock().take().expect("a handler takes one upload");
        Ok(Self { body, patience: call.hub.limits().peer_timeout })
    }
}
