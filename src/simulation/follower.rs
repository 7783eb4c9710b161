//! A client that follows streams by the protocol's one rule: it resumes from the last cursor that it was sent.
//!
//! It keeps hanging up, and comes back on any node and over any transport.

use std::ops::Range;

use serde_json::Value;
use tidewire_testkit::{
    feed::{Feed, Subscription, Transport},
    trail::Trail,
};
use tokio::{io::DuplexStream, time::sleep};

use super::{
    client::Client,
    dice,
    faults::Fault,
    story::{Heard, Moment, Watch},
};

struct Follower {
    client: Client,
    /// Its places in the story.
    watches: Range<usize>,
    connected: Moment,
    slow: bool,
}

impl Client {
    /// Follows the streams from now on. More than one share a WebSocket.
    pub fn follow(&self, streams: &[&str], never: &[&str]) {
        self.follow_with(None, streams, never);
    }

    /// The same for one stream, on which it is present.
    pub fn attend(&self, stream: &str) {
        self.follow_with(Some(0), &[stream], &[]);
    }

    /// Is present for a moment, and reads nothing.
    pub async fn drop_in(self, stream: &str) -> Option<()> {
        let presence = Some(dice::number(0..2) as u64);
        let wanted = [Subscription { stream: stream.into(), presence, ..Subscription::default() }];
        let (node, transport) = (self.world.any_node().await, *dice::pick(&Transport::STREAMING));
        let open = Feed::open(node.hub.dial(100_000), transport, self.token.as_deref(), &wanted);
        let _feed = node.link.cut.run_until_cancelled(open).await?.ok()?;
        dice::pause(0..2000).await;
        Some(())
    }

    fn follow_with(&self, presence: Option<u64>, streams: &[&str], never: &[&str]) {
        let trail = |stream| {
            let mut trail = Trail::new(stream, dice::one_in(5).then_some(4));
            trail.subscription.presence = presence;
            trail
        };
        let watches = &mut self.world.story().watches;
        let first = watches.len();
        watches.extend(streams.iter().map(|&stream| Watch {
            token: self.token.clone(),
            trail: trail(stream),
            never: never.iter().map(|&text| text.into()).collect(),
            heard: Vec::new(),
        }));
        let follower =
            Follower { client: self.clone(), watches: first..watches.len(), connected: 0, slow: false };
        tokio::spawn(follower.run());
    }
}

impl Follower {
    async fn run(mut self) {
        let world = self.client.world.clone();
        loop {
            (self.connected, self.slow) = (world.story().now(), dice::one_in(3));
            let node = world.any_node().await;
            let socket = node.hub.dial(*dice::pick(&[200, 2000, 100_000]));
            let connection = self.visit(
                socket,
                if self.watches.len() == 1 { *dice::pick(&Transport::ALL) } else { Transport::WebSocket },
            );
            let hang_up = async {
                dice::pause(0..20_000).await;
                if !world.is_storming() {
                    std::future::pending().await
                }
            };
            tokio::select! {
                biased;
                () = node.link.cut.cancelled() => {}
                () = hang_up => {}
                ended = connection => if ended.is_some() { continue },
            }
            let absent = world.is_storming() && dice::one_in(4);
            dice::pause(if absent { 0..8000 } else { 100..1500 }).await;
        }
    }

    /// Reads until the connection is of no more use. `Some` is a poll that goes on at once, on any node.
    async fn visit(&self, socket: DuplexStream, transport: Transport) -> Option<()> {
        let world = &self.client.world;
        let wanted = Vec::from_iter(
            world.story().watches[self.watches.clone()].iter().map(|each| each.trail.subscription.clone()),
        );
        let mut feed = Feed::open(socket, transport, self.client.token.as_deref(), &wanted).await.ok()?;
        loop {
            for text in feed.read(dice::pick::<&str>(&["&limit=1", "&limit=3", "&limit=100"])).await.ok()? {
                let frame: Value = serde_json::from_str(&text).unwrap();
                assert_ne!(frame["code"], "internal", "{frame}");
                match frame["type"].as_str()? {
                    "hello" | "result" => continue,
                    "error" | "unsubscribed" => return None,
                    _ => self.note(frame, transport),
                }
                if self.slow && world.suffers(Fault::SlowFollowers) {
                    sleep(dice::millis(0..1500)).await;
                }
            }
            if transport == Transport::Poll && dice::one_in(4) {
                return Some(());
            }
        }
    }

    fn note(&self, frame: Value, transport: Transport) {
        let story = &mut *self.client.world.story();
        let at = story.now();
        let watch =
            story.watches[self.watches.clone()].iter_mut().find(|each| frame["stream"] == each.stream());
        let watch = watch.expect("a stream that was asked for");
        watch.trail.hear(&frame, transport).unwrap();
        watch.heard.push(Heard { connected: self.connected, at, frame });
    }
}
