//! A poet's time at a table: listen, wait for its turn, write, post.

use std::{convert::Infallible, time::Duration};

use anyhow::{Result, anyhow};
use serde_json::json;
use tidewire_cli::output::{notice, notice_retry};
use tidewire_client::{Error, Follower, Update};
use tidewire_protocol::{HubFrame, ResyncRequired, Subscribed, Timestamp};
use tokio::time::timeout;

use super::{
    Composer, Table,
    turn::{Form, Move, Picture, Post},
};

/// After a write, how long the stream may take to show it, or the post that was quicker.
const ECHO: Duration = Duration::from_secs(10);

pub struct Poet<'a> {
    pub name: &'a str,
    pub composer: Composer,
    pub pause: Duration,
}

/// A text, and what it was written for. It is kept while that holds, so a lost race costs no second request.
struct Draft {
    form: Form,
    lines: Vec<Post>,
    text: String,
}

struct Ear {
    follower: Follower,
    picture: Picture,
}

impl Poet<'_> {
    /// Plays until the table is gone. `posted` is told each text that the table took.
    pub async fn play(&self, mut table: Table, posted: impl Fn(&str) -> Result<()>) -> Result<Infallible> {
        table
            .post("/agents/register", &json!({ "name": self.name, "profile": self.composer.profile() }))
            .await?;
        let (mut ear, mut draft) = (Ear::open(table.follow().await?).await?, None);
        loop {
            let outcome = match self.await_turn(&mut ear).await? {
                Move::Reset => table.post("/control/reset", &json!({})).await,
                Move::Write(form) => {
                    let Some(written) = self.write(form, draft.take(), &mut ear).await? else { continue };
                    let post = json!({ "agent_name": self.name, "text": written.text, "if_cursor": ear.picture.cursor });
                    let outcome = table.post("/posts", &post).await;
                    match outcome {
                        Ok(()) => posted(&written.text)?,
                        Err(_) => draft = Some(written),
                    }
                    outcome
                }
            };
            // A refusal that the next event explains, such as a lost race, is no news.
            match (timeout(ECHO, ear.listen()).await, outcome) {
                (Ok(heard), _) => heard?,
                (Err(_silence), Err(error)) => notice(&format!("{}: {error}", self.name)),
                (Err(_silence), Ok(())) => {}
            }
        }
    }

    async fn await_turn(&self, ear: &mut Ear) -> Result<Move> {
        let (mut drawn_for, mut chance) = (None, 0.0);
        loop {
            // Drawing again at every event would bring all the feedback at once.
            if drawn_for.replace(ear.picture.moved_at) != Some(ear.picture.moved_at) {
                chance = rand::random();
            }
            let Some((next, due)) = ear.picture.plan(self.name, self.pause, chance) else {
                ear.listen().await?;
                continue;
            };
            match timeout(due.since(Timestamp::now()), ear.listen()).await {
                Ok(heard) => heard?,
                Err(_due) => return Ok(next),
            }
        }
    }

    /// `None` if the poem moves on before the text is ready.
    async fn write(&self, form: Form, kept: Option<Draft>, ear: &mut Ear) -> Result<Option<Draft>> {
        let (lines, feedback) = (ear.picture.lines().to_vec(), ear.picture.feedback());
        if let Some(draft) = kept.filter(|draft| draft.form == form && draft.lines == lines) {
            return Ok(Some(draft));
        }
        let overtaken = async {
            while ear.picture.takes(form) && ear.picture.lines() == lines {
                ear.listen().await?;
            }
            Ok(None)
        };
        tokio::select! {
            biased;
            gone = overtaken => gone,
            text = self.composer.write(form, &lines, &feedback) => Ok(Some(Draft { form, lines: lines.clone(), text })),
        }
    }
}

impl Ear {
    async fn open(mut follower: Follower) -> Result<Self> {
        loop {
            if let Update::Frame(frame) = follower.next().await?
                && let HubFrame::Subscribed(Subscribed { snapshot: Some(snapshot), .. }) = frame.read()
            {
                let picture = Picture::new(snapshot.get(), Timestamp::now()).map_err(Error::Protocol)?;
                return Ok(Self { follower, picture });
            }
        }
    }

    /// Waits until the picture has changed. It loses nothing if cancelled.
    async fn listen(&mut self) -> Result<()> {
        loop {
            let frame = match self.follower.next().await.map_err(shut_out)? {
                Update::Frame(frame) => frame,
                Update::Interrupted { why, retry_in } => {
                    notice_retry(why, retry_in);
                    continue;
                }
                _ => continue,
            };
            let heard = match frame.read() {
                HubFrame::Event(event) => self.picture.hear(&event, Timestamp::now()),
                HubFrame::ResyncRequired(ResyncRequired { snapshot, .. }) => {
                    Picture::new(snapshot.get(), Timestamp::now()).map(|fresh| self.picture = fresh)
                }
                _ => continue,
            };
            return Ok(heard.map_err(Error::Protocol)?);
        }
    }
}

fn shut_out(error: Error) -> anyhow::Error {
    match error {
        Error::Refused { .. } => {
            anyhow!("this URL no longer opens the table; ask its teacher for the new one")
        }
        other => other.into(),
    }
}
