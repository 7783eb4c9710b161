//! Flags, variables and the file, and starts that must fail.

use std::net::TcpListener;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{
    Hub, Setup,
    fixtures::{assert_mentions, publish, stored_data},
    soon, tidewire,
};

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn with_file(file: &NamedTempFile, flags: &[&str]) -> Setup {
    Setup::flags(&[&["--config", file.path().to_str().unwrap()], flags].concat())
}

#[tokio::test]
async fn a_flag_wins_over_a_variable_and_that_over_the_file() {
    const VARIABLE: &str = "TIDEWIRE_PUBLIC_URL";
    let file = file(r#"public_url = "https://file.example""#);
    let flag = ["--public-url", "https://flag.example"];
    for (setup, winner) in [
        (with_file(&file, &flag).variable(VARIABLE, "https://variable.example"), "flag"),
        (with_file(&file, &[]).variable(VARIABLE, "https://variable.example"), "variable"),
        (with_file(&file, &[]).variable(VARIABLE, ""), "file"),
        (Setup::default().variable("TIDEWIRE_CONFIG", file.path().to_str().unwrap()), "file"),
    ] {
        let hub = Hub::start_with(setup).await;
        assert_mentions(
            &hub.anonymous().get("/llms.txt").await.text,
            &format!("https://{winner}.example/poll"),
        );
    }
}

#[tokio::test]
async fn the_file_takes_numbers_switches_and_lists() {
    let file = file(
        "channel-retain-events = 1\nno_rate_limits = true\nmax_anonymous_connections = 1\n\
         trusted_proxy = ['192.0.2.0/24', '127.0.0.1']",
    );
    let hub = Hub::start_with(with_file(&file, &[])).await;
    publish(&hub, 1).await;
    publish(&hub, 2).await;
    assert_eq!(stored_data(&hub).await, json!([2]));
    let _both_greeted = (hub.anonymous().socket().await, hub.anonymous().socket().await);

    let hub = Hub::start_with(with_file(&file, &[]).variable("TIDEWIRE_NO_RATE_LIMITS", "false")).await;
    let _only_place = hub.anonymous().socket().await;
    assert_eq!(hub.anonymous().get("/poll?stream=channel:public.news").await.status, 429);
}

#[tokio::test]
async fn a_file_as_notepad_saves_it_works_and_its_mistakes_keep_their_line() {
    let saved = |last: &str| {
        file(&format!("\u{feff}# Café hub\r\n\r\n\tPublic-URL = 'https://file.example '  # ours\r\n{last}"))
    };
    let good = saved("log_format = \"JSON\"\r\ntrusted_proxy = [\r\n  '127.0.0.1', # nginx\r\n]");
    let hub = Hub::start_with(with_file(&good, &[])).await;
    assert_mentions(&hub.anonymous().get("/llms.txt").await.text, "https://file.example/poll");
    for (last, words) in [
        ("log_format = 'xml'\r\n", "line 4: `log_format`: expected `text` or `json`"),
        ("peer_timeout = 60s\r\n", "line 4: `peer_timeout`"),
        ("jwt_secret = “hush”\r\n", "line 4: `jwt_secret`"),
        ("hush\r\n", "line 4"),
    ] {
        let error = Hub::refusal(with_file(&saved(last), &[])).await;
        assert_mentions(&error, words);
        assert!(!error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn help_names_each_variable_without_showing_its_value() {
    let help = tidewire().args(["serve", "--help"]).env("TIDEWIRE_JWT_SECRET", "hush").output();
    let help = String::from_utf8(soon(help).await.unwrap().stdout).unwrap();
    assert_mentions(&help, "TIDEWIRE_JWT_SECRET");
    assert!(!help.contains("hush"), "{help}");
}

#[tokio::test]
async fn the_manual_lists_every_flag_of_a_hub() {
    let help = soon(tidewire().args(["serve", "--help"]).output()).await.unwrap().stdout;
    let (help, manual) = (String::from_utf8(help).unwrap(), include_str!("../../../docs/operations.md"));
    let flags: Vec<_> = help.split([' ', '\n', ',']).filter(|word| word.starts_with("--")).collect();
    assert!(flags.contains(&"--listen"), "{help}");
    let listed: Vec<_> = manual.split(['`', ' ']).collect();
    let missing: Vec<_> = flags.iter().filter(|flag| !listed.contains(flag)).collect();
    assert!(missing.is_empty(), "docs/operations.md lacks {missing:?}");
}

#[tokio::test]
async fn a_mistake_in_the_file_stops_the_start_and_names_its_key_and_line() {
    for (text, words) in [
        ("\nlisen = 'x'", "line 2: `lisen` is not a setting"),
        ("peer_timeout = 'soon'", "line 1: `peer_timeout`: expected a time"),
        ("max_calls = 0", "`max_calls`"),
        ("local = 'perhaps'", "`local`"),
        ("data = ['a', 'b']", "`data`"),
        ("max_calls = 1\nmax-calls = 2", "set twice"),
        ("\n\njwt_secret = 'hush", "line 3"),
    ] {
        let error = Hub::refusal(with_file(&file(text), &[])).await;
        assert_mentions(&error, words);
        assert!(!error.contains("hush"), "{error}");
    }
    assert_mentions(&Hub::refusal(Setup::flags(&["--config", "absent.toml"])).await, "absent.toml");
}

#[tokio::test]
async fn a_bad_flag_or_variable_stops_the_start_and_names_itself() {
    for flag in
        ["--lisen=x", "--peer-timeout=soon", "--max-event-bytes=0", "--trusted-proxy=x", "--jwt-secret="]
    {
        assert_mentions(&Hub::refusal(Setup::flags(&[flag])).await, flag.split_once('=').unwrap().0);
    }
    let error = Hub::refusal(Setup::default().variable("TIDEWIRE_PEER_TIMEOUT", "soon")).await;
    assert_mentions(&error.to_lowercase().replace('_', "-"), "peer-timeout");
}

#[tokio::test]
async fn a_taken_port_stops_the_second_hub_and_not_the_first() {
    let hub = Hub::start(&[]).await;
    publish(&hub, "before").await;
    // Without a token of its own, so that a start that went too far would print one.
    let same_port = Setup::flags(&["--listen", &hub.address]).variable("TIDEWIRE_ADMIN_TOKEN", "");
    assert_mentions(&Hub::refusal(same_port).await, &format!("cannot listen on {}", hub.address));

    publish(&hub, "after").await;
    assert_eq!(stored_data(&hub).await, json!(["before", "after"]));
}

#[tokio::test]
async fn a_taken_data_directory_stops_the_second_hub_and_not_the_first() {
    let hub = Hub::start_with(Setup::default().embedded()).await;
    publish(&hub, "before").await;
    let data = hub.data().display().to_string();
    let error = Hub::refusal(Setup::flags(&["--data", &data]).embedded()).await;
    assert_mentions(&error, &format!("{data} is locked"));

    publish(&hub, "after").await;
    assert_eq!(stored_data(&hub).await, json!(["before", "after"]));
}

#[tokio::test]
async fn local_is_refused_off_loopback_before_anything_is_bound() {
    // The port is held here, so a hub that tried to bind it would fail, and with another error.
    let held = TcpListener::bind("127.0.0.1:0").unwrap();
    let everywhere = format!("0.0.0.0:{}", held.local_addr().unwrap().port());
    assert_mentions(
        &Hub::refusal(Setup::flags(&["--local", "--listen", &everywhere])).await,
        "needs a loopback",
    );
    Hub::start(&["--local"]).await.anonymous().get("/ready").await.ok();
}
