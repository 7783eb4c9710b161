//! Calls that take effect once, however often they have to be sent.

use std::time::Duration;

use http::Method;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};
use tidewire_protocol::{Call, CallResult, ClientFrame, HubFrame, Producer, json};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::{Client, Code, Error, Fault, backoff::Backoff, dialer::Dialer, socket};

/// It must stay well within the ten minutes for which a hub remembers an idempotency key.
const PATIENCE: Duration = Duration::from_secs(60);
/// A socket carries one call at a time, and is dropped if that goes unanswered, so one id serves all.
const ID: u64 = 1;

/// One call, across its attempts.
struct Pending {
    message: Utf8Bytes,
    dialer: Dialer,
    /// Whether it does no harm if it arrives twice.
    is_repeatable: bool,
    /// Whether that rests on an idempotency key, which the hub may not know again under another token.
    has_key: bool,
    /// Attempts that were sent, and that the hub has not said it turned down.
    unsettled: u32,
}

/// A random name for a write, or for a producer.
pub fn unique_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Client {
    /// Reads a JSON route.
    pub async fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T, Error> {
        self.call(Method::GET, path, None, None).await
    }

    /// Writes to a JSON route, once. `body` must be something that JSON can express.
    pub async fn post<T: DeserializeOwned>(&mut self, path: &str, body: &impl Serialize) -> Result<T, Error> {
        self.post_as(None, path, body).await
    }

    /// The same, as the next write of a `producer` if there is one. The answer to a producer's write is null if an
    /// earlier attempt had stored it.
    pub(super) async fn post_as<T: DeserializeOwned>(
        &mut self,
        producer: Option<Producer<'_>>,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let body = to_raw_value(body).expect("bodies have string keys only");
        self.call(Method::POST, path, Some(&body), producer).await
    }

    /// Deletes at most once: if the answer is lost, the error is [`Error::InDoubt`].
    ///
    /// A second attempt at deleting by prefix could take channels that were made since the first.
    pub async fn delete<T: DeserializeOwned>(&mut self, path: &str) -> Result<T, Error> {
        self.call(Method::DELETE, path, None, None).await
    }

    async fn call<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        body: Option<&RawValue>,
        producer: Option<Producer<'_>>,
    ) -> Result<T, Error> {
        let has_key = method == Method::POST && producer.is_none();
        let idempotency_key = has_key.then(|| unique_id().into());
        let call =
            Call { method: method.as_str().into(), path: path.into(), body, idempotency_key, producer };
        let message = ClientFrame::Call(call).to_message(ID).into();
        let mut pending = Pending {
            message,
            dialer: self.dialer(),
            is_repeatable: method != Method::DELETE,
            has_key,
            unsettled: 0,
        };
        match self.persist(&mut pending).await {
            Ok(answer) => json::parse(answer.get()).map_err(Error::Protocol),
            Err(error) if !method.is_safe() && pending.unsettled > 0 => Err(Error::InDoubt(Box::new(error))),
            Err(error) => Err(error),
        }
    }

    async fn persist(&mut self, pending: &mut Pending) -> Result<Box<RawValue>, Error> {
        let (deadline, mut backoff) = (Instant::now() + PATIENCE, Backoff::default());
        loop {
            let (why, asked) = match timeout_at(deadline, self.attempt(pending)).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(fault)) if pending.has_key && pending.unsettled > 0 => fault.temporary()?,
                Ok(Err(fault)) => match pending.dialer.renew_after(fault) {
                    Ok(()) => continue,
                    Err(fault) => fault.temporary()?,
                },
                Err(_) => (format!("no answer within {PATIENCE:?}"), Duration::ZERO),
            };
            let wait = backoff.next(asked, rand::random());
            if Instant::now() + wait >= deadline || (pending.unsettled > 0 && !pending.is_repeatable) {
                return Err(Error::GaveUp { address: self.address.to_string(), why });
            }
            sleep(wait).await;
        }
    }

    async fn attempt(&mut self, pending: &mut Pending) -> Result<Box<RawValue>, Fault> {
        let mut socket = pending.dialer.dial(self.idle.take()).await?;
        pending.unsettled += 1;
        socket.send(pending.message.clone()).await?;
        loop {
            let text = socket.receive().await.inspect_err(|fault| {
                // The hub answers the writes that it took before it closes a socket for cause.
                if matches!(fault, Fault::Final(Error::Refused { .. })) {
                    pending.unsettled -= 1;
                }
            })?;
            match socket::parse(&text)? {
                Some(HubFrame::Result(result)) => {
                    self.idle = Some(socket);
                    let outcome = outcome(&result);
                    let is_damage = matches!(&outcome, Err(Fault::Final(error)) if is_damage(error));
                    pending.unsettled -= u32::from(result.status < 500 || is_damage);
                    return outcome;
                }
                Some(HubFrame::Error(error)) => {
                    pending.unsettled -= u32::from(error.id.is_some());
                    return Err(error.into());
                }
                _ => {}
            }
        }
    }
}

fn is_damage(error: &Error) -> bool {
    error.code() == Some(Code::StoreDamaged)
}

fn outcome(
    &CallResult { status, body, retry_after_seconds, .. }: &CallResult,
) -> Result<Box<RawValue>, Fault> {
    if (200..300).contains(&status) {
        return Ok(body.to_owned());
    }
    let text = body.get().as_bytes();
    let error = Error::in_body(text).or_else(|| Error::in_detail(text, status)).unwrap_or_else(|| {
        Error::refused("unknown", format!("the hub answered {status}: {:.400}", body.get()))
    });
    // Any other 429 is a venue's rule, such as a cooldown, and the caller may rather do something else.
    if (status == 503 && !is_damage(&error)) || (status == 429 && error.code() == Some(Code::RateLimited)) {
        Err(Fault::busy(error, retry_after_seconds))
    } else {
        Err(error.into())
    }
}
