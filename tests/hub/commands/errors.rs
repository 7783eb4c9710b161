use tokio::net::TcpSocket;

use super::process::Process;
use crate::support::{ADMIN, Hub};

const COMMANDS: [&[&str]; 6] = [
    &["tail", "channel:news"],
    &["publish", "news", "1"],
    &["token", "--publish=a"],
    &["invite"],
    &["channels"],
    &["revoke", "ada"],
];

#[tokio::test]
async fn a_wrong_token_is_an_error_that_names_the_flag_and_not_the_token() {
    let hub = Hub::start(&[]).await;
    for command in COMMANDS {
        for token in ["hunter2", "hunter2\u{2019}\nx"] {
            let error = Process::at(&hub.url(), token, command).error_with(&["TIDEWIRE_TOKEN"]).await;
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}

#[tokio::test]
async fn help_does_not_show_the_token() {
    for command in COMMANDS {
        let help = Process::at("", "hunter2", &[command[0], "--help"]).output().await;
        assert!(help.contains("TIDEWIRE_TOKEN") && !help.contains("hunter2"), "{help}");
    }
}

#[tokio::test]
async fn a_hub_that_cannot_be_reached_is_named() {
    // A port that is bound and not listened on refuses connections, and no other test can take it.
    let port = TcpSocket::new_v4().unwrap();
    port.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", port.local_addr().unwrap());
    for command in COMMANDS {
        Process::at(&url, ADMIN, command).error_with(&["cannot reach", &url]).await;
    }
}

#[tokio::test]
async fn tls_to_a_hub_without_it_is_an_error_and_no_crash() {
    let hub = Hub::start(&[]).await;
    let url = format!("wss://{}", hub.address);
    Process::at(&url, ADMIN, COMMANDS[0]).error_with(&["cannot reach a hub at https://"]).await;
}

#[tokio::test]
async fn a_stream_that_cannot_be_followed_is_not_retried() {
    let hub = Hub::start(&[]).await;
    Process::admin(&hub, &["tail", "news"]).error_with(&["no stream `news`"]).await;
    let loosely_typed = format!(" {}/ ", hub.address);
    Process::at(&loosely_typed, " ", COMMANDS[0]).error_with(&["needs a channel token", "--token"]).await;
}
