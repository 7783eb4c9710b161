//! Lets the scenarios that every client must pass use this one.
//!
//! The repository's `tests/clients/driver.js` describes the lines that it reads and prints.

use std::sync::Arc;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tidewire_client::{
    Address, Client, Error, NoToken, Subscription, TextOptions, Update, WriteError, in_url,
    protocol::HubFrame,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader, stdin},
    sync::{Mutex, mpsc},
};

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Command {
        id: u64,
        #[serde(flatten)]
        command: Command,
    },
    Model {
        model: Value,
    },
    Token {
        token: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Command {
    Publish { channel: String, data: Value },
    Follow { channel: String, cursor: Option<String> },
    Watch { channel: String, presence: Option<Value> },
    Stream { channel: String, key: String, lease_seconds: u16 },
}

/// What a command that fails reports as its code.
struct Failure(String);

/// Lines of one kind, for whichever task needs the next.
struct Inbox<T>(Mutex<mpsc::UnboundedReceiver<T>>);

impl<T> Inbox<T> {
    fn new() -> (mpsc::UnboundedSender<T>, Arc<Self>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (sender, Arc::new(Self(Mutex::new(receiver))))
    }

    async fn next(&self) -> T {
        self.0.lock().await.recv().await.expect("the driver ends with its input")
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address: Address = std::env::args().next_back().unwrap_or_default().parse()?;
    let ((to_commands, commands), (to_model, model), (to_tokens, tokens)) =
        (Inbox::new(), Inbox::new(), Inbox::new());
    let reading = async {
        let mut lines = BufReader::new(stdin()).lines();
        while let Some(line) = lines.next_line().await? {
            match serde_json::from_str(&line)? {
                Line::Command { id, command } => to_commands.send((id, command))?,
                Line::Model { model } => to_model.send(model)?,
                Line::Token { token } => to_tokens.send(token)?,
            }
        }
        Ok(())
    };
    tokio::select! {
        outcome = reading => outcome,
        Err(error) = serve(&address, &commands, model, tokens) => {
            eprintln!("{error}");
            // Returning would wait for the read of standard input that is under way.
            std::process::exit(1)
        }
    }
}

async fn token(tokens: Arc<Inbox<Option<String>>>) -> Result<String, NoToken> {
    println!("{}", json!({ "type": "token" }));
    tokens.next().await.ok_or(NoToken::SignedOut)
}

async fn serve(
    address: &Address,
    commands: &Inbox<(u64, Command)>,
    model: Arc<Inbox<Value>>,
    tokens: Arc<Inbox<Option<String>>>,
) -> Result<(), Error> {
    let client = Client::connect_with(address, move || token(tokens.clone())).await?;
    // Tasks of one thread start in order, and the lock is fair, so the client is given its writes in order.
    let publisher = Arc::new(Mutex::new(client.clone()));
    loop {
        let (id, command) = commands.next().await;
        let (client, publisher, model) = (client.clone(), publisher.clone(), model.clone());
        tokio::spawn(async move {
            let outcome = match command {
                Command::Publish { channel, data } => {
                    publish(&mut *publisher.lock().await, &channel, data).await
                }
                Command::Follow { channel, cursor } => follow(client, id, &channel, cursor).await,
                Command::Watch { channel, presence } => watch(client, id, &channel, presence).await,
                Command::Stream { channel, key, lease_seconds } => {
                    stream(client, &channel, TextOptions { lease_seconds, ..TextOptions::key(key) }, &model)
                        .await
                }
            };
            match outcome {
                Ok(()) => report(id, "done", json!({})),
                Err(Failure(code)) => report(id, "error", json!({ "code": code })),
            }
        });
    }
}

async fn publish(client: &mut Client, channel: &str, data: Value) -> Result<(), Failure> {
    let path = format!("/api/v1/channels/{}/events", in_url(channel));
    let IgnoredAny = client.post(&path, &json!({ "data": data })).await?;
    Ok(())
}

async fn follow(mut client: Client, id: u64, channel: &str, cursor: Option<String>) -> Result<(), Failure> {
    let mut follower =
        client.follow(Subscription { cursor, ..Subscription::to(format!("channel:{channel}")) });
    loop {
        match follower.next().await? {
            Update::Frame(frame) => match frame.read() {
                HubFrame::Subscribed(start) if start.snapshot.is_some() => report(id, "snapshot", json!({})),
                HubFrame::ResyncRequired(resync) => {
                    report(id, "snapshot", json!({ "reason": resync.reason }))
                }
                HubFrame::Event(event) => report(id, "event", json!({ "data": event.data })),
                _ => {}
            },
            Update::Trimmed => report(id, "trimmed", json!({})),
            Update::CaughtUp(_) => report(id, "caught_up", json!({})),
            Update::PresenceRefused(_) | Update::Interrupted { .. } => {}
        }
    }
}

async fn watch(mut client: Client, id: u64, channel: &str, presence: Option<Value>) -> Result<(), Failure> {
    let mut view = client.watch(channel, presence);
    loop {
        let state = view.next().await?;
        report(
            id,
            "state",
            json!({ "entries": state.entries, "presence": state.presence, "closed": state.closed }),
        );
    }
}

async fn stream(
    mut client: Client,
    channel: &str,
    options: TextOptions,
    model: &Inbox<Value>,
) -> Result<(), Failure> {
    let mut answer = client.stream_text(channel, options).await?;
    loop {
        match model.next().await {
            Value::String(words) => answer.append(&words).await?,
            Value::Bool(true) => {
                answer.finish().await?;
                return Ok(());
            }
            _ => {
                answer.fail().await?;
                return Err(Failure("model_failed".into()));
            }
        }
    }
}

fn report(id: u64, kind: &str, mut fields: Value) {
    (fields["id"], fields["type"]) = (id.into(), kind.into());
    println!("{fields}");
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Refused { code, .. } => code,
            Error::NoToken(NoToken::SignedOut) => "signed_out".into(),
            other => other.to_string(),
        })
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Cancelled => Self("cancelled".into()),
            WriteError::Lost { refusal: error, .. } | WriteError::Failed { error, .. } => error.into(),
        }
    }
}
