//! HTTPS and WSS, with certificates from openssl.

use std::{fs, io, sync::Arc};

use futures::future::join_all;
use nix::sys::signal::Signal;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpSocket, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::topology::Certificates,
    commands::process::Process,
    support::{
        ADMIN, Client, Follower, Hub, Setup, Transport,
        fixtures::{NEWS, NEWS_EVENTS, assert_mentions, batch, publish_on},
        soon, tidewire, until,
    },
    workspace::{Team, Via},
};

fn with_files(cert: &str, key: &str, flags: &[&str]) -> Setup {
    Setup::flags(&[&["--tls-cert", cert, "--tls-key", key], flags].concat())
}

fn secured(files: &Certificates, flags: &[&str]) -> Setup {
    with_files(&files.file("cert"), &files.file("key"), flags)
}

/// Left to itself the kernel buffers megabytes, and the hub would never notice a reader that is slow.
fn small_socket() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).and(socket.set_send_buffer_size(64 << 10)).unwrap();
    socket
}

async fn dial(address: &str, authority: &str) -> io::Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(authority).unwrap()).unwrap();
    let provider = CryptoProvider::get_default().expect("making a `Client` installs one").clone();
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = config.with_root_certificates(roots).with_no_client_auth();
    let socket = small_socket().connect(address.parse().unwrap()).await?;
    TlsConnector::from(Arc::new(config)).connect("127.0.0.1".try_into().unwrap(), socket).await
}

/// Carries the suite's plain clients to a hub over TLS, each on a connection of its own.
struct Tunnel {
    admin: Client,
    _accepting: AbortOnDropHandle<()>,
}

impl Tunnel {
    fn to(hub: &Hub, files: &Certificates) -> Self {
        let (address, authority, entrance) = (hub.address.clone(), files.file("ca"), small_socket());
        entrance.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let entrance = entrance.listen(64).unwrap();
        let admin = Client::new(&entrance.local_addr().unwrap().to_string(), Some(ADMIN));
        let accepting = tokio::spawn(async move {
            let mut carried = JoinSet::new();
            while let Ok((mut plain, _)) = entrance.accept().await {
                let mut secure = dial(&address, &authority).await.unwrap();
                carried.spawn(async move { copy_bidirectional(&mut plain, &mut secure).await });
            }
        });
        Self { admin, _accepting: AbortOnDropHandle::new(accepting) }
    }

    async fn follow(&self, transport: Transport) -> Follower {
        Follower::open(&self.admin, transport, NEWS, Some("start")).await
    }
}

#[tokio::test]
async fn every_transport_works_and_a_stop_closes_cleanly() {
    let files = Certificates::new();
    let mut hub = Hub::start_with(secured(&files, &[])).await;
    let tunnel = Tunnel::to(&hub, &files);
    let mut followers = join_all(Transport::ALL.map(|transport| tunnel.follow(transport))).await;
    let mut socket = tunnel.admin.socket().await;
    for data in ["ebb".into(), "flood".repeat(100_000), "slack".into()] {
        assert_eq!(socket.call("POST", NEWS_EVENTS, json!({ "data": data })).await["status"], 200);
        assert!(join_all(followers.iter_mut().map(Follower::data)).await.iter().all(|heard| *heard == data));
    }
    let guide = tunnel.admin.get("/llms.txt").await.text;
    assert_mentions(&guide, &format!("https://{}/poll", hub.address));
    assert_mentions(&guide, &format!("wss://{}/ws", hub.address));

    drop(followers);
    let closed = async move { assert_eq!(socket.next().await, json!({ "type": "close", "code": 1012 })) };
    assert!(tokio::join!(hub.stop(), closed).0.success());
}

#[tokio::test]
async fn an_mcp_call_waits_and_is_answered_and_its_links_are_https() {
    let files = Certificates::new();
    let mut hub = Hub::start_with(secured(&files, &[])).await;
    let (tunnel, origin) = (Tunnel::to(&hub, &files), format!("https://{}/", hub.address));
    hub.address.clone_from(&tunnel.admin.address);
    let Team { lead, coder, .. } = Team::at(&hub).await;
    let (lead, coder) = (lead.via(Via::Mcp), coder.via(Via::Mcp));
    let waiting = coder.instance("desk").waiting().await;
    lead.mention(&coder, "over TLS").await;
    assert_mentions(&soon(waiting).await.unwrap()["mentions"].to_string(), "over TLS");

    let file = json!({ "filename": "a.bin", "size_bytes": 1, "sha256": "0".repeat(64) });
    assert_mentions(&coder.ok("share_file", file).await["upload_url"].to_string(), &origin);
}

#[tokio::test]
async fn a_burst_reaches_a_reader_that_was_stalled_whole_and_in_order() {
    let files = Certificates::new();
    let hub = Hub::start_with(secured(&files, &[])).await;
    let tunnel = Tunnel::to(&hub, &files);
    let followers = join_all(Transport::STREAMING.map(|transport| tunnel.follow(transport))).await;
    let events = (0..300).map(|n| json!({ "n": n, "padding": "x".repeat(n * 100) }));
    tunnel.admin.post(NEWS_EVENTS, batch(events)).await.ok();
    let figures = tunnel.admin.get("/ops/figures").await.ok();
    assert!(figures["venues"]["channel"]["follower_lag_events"].as_u64() > Some(100), "they did not stall");
    for mut follower in followers {
        for n in 0..300 {
            assert_eq!(follower.data().await["n"], n);
        }
    }
}

#[tokio::test]
async fn plain_http_is_told_to_use_https_and_a_handshake_that_stalls_is_ended() {
    let files = Certificates::new();
    let hub = Hub::start_with(secured(&files, &["--header-timeout", "3s"])).await;
    let refused = hub.anonymous().get("/health").await;
    assert_eq!(refused.refusal(), (426, "tls_required"));
    assert_mentions(&refused.text, "https://");
    let stall_after = async |sent: &[u8]| {
        let mut socket = TcpStream::connect(&hub.address).await.unwrap();
        socket.write_all(sent).await.unwrap();
        assert_eq!(soon(socket.read_to_end(&mut Vec::new())).await.unwrap(), 0);
    };
    tokio::join!(stall_after(b""), stall_after(b"\x16\x03\x01"));
}

#[tokio::test]
async fn a_bad_file_stops_the_start_and_names_itself() {
    let (files, others) = (Certificates::new(), Certificates::new());
    let (cert, key, cut) = (files.file("cert"), files.file("key"), files.file("cut"));
    fs::write(&cut, &fs::read(&key).unwrap()[..100]).unwrap();
    for (setup, words) in [
        (with_files("absent.pem", &key, &[]), "--tls-cert absent.pem: No such file"),
        (with_files(&key, &cert, &[]), "key.pem: it holds no certificate"),
        (with_files(&cert, &cert, &[]), "cert.pem: it holds no private key"),
        (with_files(&cert, &cut, &[]), "cut.pem: it is not valid PEM"),
        (with_files(&cert, &others.file("key"), &[]), "is not the key of the first certificate"),
        (Setup::flags(&["--tls-cert", &cert]), "go together"),
    ] {
        assert_mentions(&Hub::refusal(setup).await, words);
    }
}

#[tokio::test]
async fn sighup_takes_a_renewed_pair_and_never_half_of_one_while_streams_stay_open() {
    let (old, new, log) = (Certificates::new(), Certificates::new(), NamedTempFile::new().unwrap());
    let hub = Hub::start_with(secured(&old, &[]).log_to(log.path())).await;
    let before = Tunnel::to(&hub, &old);
    let mut follower = before.follow(Transport::WebSocket).await;
    let renew = async |name, logged| {
        fs::copy(new.file(name), old.file(name)).unwrap();
        hub.signal(Signal::SIGHUP);
        until(async || fs::read_to_string(&log).unwrap().contains(logged)).await;
    };

    renew("cert", "is not the key").await;
    before.admin.get("/ready").await.ok();
    renew("key", "read again").await;
    assert!(dial(&hub.address, &old.file("ca")).await.is_err());
    let after = Tunnel::to(&hub, &new);
    publish_on(&after.admin, "public.news", "renewed").await;
    assert_eq!(follower.data().await, "renewed");
}

#[tokio::test]
async fn commands_work_once_they_trust_the_certificate_and_otherwise_say_what_to_do() {
    let (files, others) = (Certificates::new(), Certificates::new());
    let hub = Hub::start_with(secured(&files, &[])).await;
    let publish = |scheme: &str, trusted: &Certificates| {
        let url = format!("{scheme}://{}", hub.address);
        let arguments = ["publish", "news", "1", "--url", &url, "--token", ADMIN];
        Process::start(tidewire().args(arguments).env("SSL_CERT_FILE", trusted.file("ca")))
    };
    publish("https", &files).output().await;
    publish("https", &others).error_with(&["certificate", "SSL_CERT_FILE"]).await;
    publish("http", &files).error_with(&["use https://"]).await;

    let demo = [
        "demo",
        "--listen",
        "127.0.0.1:0",
        "--tls-cert",
        &files.file("cert"),
        "--tls-key",
        &files.file("key"),
    ];
    Process::start(tidewire().args(demo).env("TIDEWIRE_DATA", files.file("data")))
        .error_with(&["TLS", "serve"])
        .await;
}
