//! A network between a command and a hub, which fails when it is told to.

use std::{mem, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::support::{Hub, soon};

const ANSWER: &str = r#""type":"result""#;

pub struct Relay {
    pub url: String,
    open: Arc<Mutex<Connections>>,
    /// All that the hub has been heard to say.
    passed: watch::Sender<String>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<io::Result<()>>,
    deaf: CancellationToken,
    loses_answer: bool,
}

impl Relay {
    pub async fn to(hub: &Hub) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (open, passed) = (Arc::<Mutex<Connections>>::default(), watch::Sender::default());
        let shared = (hub.address.clone(), open.clone(), passed.clone());
        let accepting = tokio::spawn(async move {
            let (hub, open, passed) = shared;
            while let Ok((near, _)) = listener.accept().await {
                let Connections { tasks, deaf, loses_answer } = &mut *open.lock();
                tasks.spawn(carry(near, hub.clone(), deaf.clone(), mem::take(loses_answer), passed.clone()));
            }
        });
        Self { url, open, passed, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// Waits until a hub's `hello` has been passed on.
    pub async fn greeted(&self) {
        self.has_passed(r#""type":"hello""#, 1).await;
    }

    /// Waits until the answers to this many calls have been passed on.
    pub async fn answered(&self, calls: usize) {
        self.has_passed(ANSWER, calls).await;
    }

    async fn has_passed(&self, wanted: &str, times: usize) {
        soon(self.passed.subscribe().wait_for(|text| text.matches(wanted).count() >= times)).await.unwrap();
    }

    /// The connections that are open now carry nothing more from the hub, not even their end.
    pub fn deafen(&self) {
        mem::take(&mut self.open.lock().deaf).cancel();
    }

    /// The next connection goes deaf just before the first answer to a call.
    pub fn deafen_at_an_answer(&self) {
        self.open.lock().loses_answer = true;
    }

    /// Closes the connections that are open now.
    pub fn cut(&self) {
        self.open.lock().tasks.abort_all();
    }
}

async fn carry(
    mut near: TcpStream,
    hub: String,
    deaf: CancellationToken,
    loses_answer: bool,
    passed: watch::Sender<String>,
) -> io::Result<()> {
    let mut far = TcpStream::connect(hub).await?;
    let ((mut from_command, mut to_command), (mut from_hub, mut to_hub)) = (near.split(), far.split());
    let outward = async {
        let _ = io::copy(&mut from_command, &mut to_hub).await;
        std::future::pending().await
    };
    let inward = async {
        loop {
            let mut bytes = Vec::with_capacity(4096);
            let read = from_hub.read_buf(&mut bytes).await;
            let heard = String::from_utf8_lossy(&bytes);
            if deaf.is_cancelled() || (loses_answer && heard.contains(ANSWER)) {
                return std::future::pending().await;
            }
            if read? == 0 {
                return Ok(());
            }
            to_command.write_all(&bytes).await?;
            passed.send_modify(|text| text.push_str(&heard));
        }
    };
    tokio::select! {
        end = outward => end,
        end = inward => end,
    }
}
