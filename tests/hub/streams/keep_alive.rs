//! An HTTP connection may rest between requests for longer than a request's head may take.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};

use crate::support::{Hub, soon};

const REQUEST: &str = "GET /ready HTTP/1.1\r\nHost: hub\r\n\r\n";

async fn ask(socket: &mut TcpStream) {
    socket.write_all(REQUEST.as_bytes()).await.unwrap();
    let mut answer = Vec::new();
    while !answer.ends_with(br#""ready"}"#) {
        answer.push(soon(socket.read_u8()).await.unwrap());
    }
}

#[tokio::test]
async fn a_resting_connection_outlasts_the_timeout_for_a_head_and_its_next_head_does_not() {
    let hub = Hub::start(&["--header-timeout", "2s"]).await;
    let mut socket = TcpStream::connect(&hub.address).await.unwrap();
    ask(&mut socket).await;
    sleep(Duration::from_secs(3)).await;
    ask(&mut socket).await;
    socket.write_all(REQUEST.trim_end().as_bytes()).await.unwrap();
    assert_eq!(soon(socket.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn a_resting_connection_is_closed_after_a_timeout_of_its_own() {
    let hub = Hub::start(&["--idle-timeout", "2s", "--header-timeout", "1h"]).await;
    let mut socket = TcpStream::connect(&hub.address).await.unwrap();
    ask(&mut socket).await;
    assert_eq!(soon(socket.read(&mut [0])).await.unwrap(), 0);
}
