//! Passwords, users and TLS, on each shape of Redis.

use serde_json::json;

use super::{
    nodes, refusal,
    topology::{Certificates, Replicated, SERVICE, Server, Sharded},
};
use crate::{
    support::{
        Follower, Hub, RedisServer, Transport,
        fixtures::{NEWS, assert_mentions, publish},
        until,
    },
    workspace::Team,
};

/// Reads, writes and subscriptions each have a connection of their own, and all three get in.
async fn assert_works(url: &str, flags: &[&str], servers: &[&RedisServer]) {
    let [writer, reader] = nodes(url, flags).await;
    let mut follower = Follower::open(&reader.anonymous(), Transport::Sse, NEWS, Some("start")).await;
    publish(&writer, "across").await;
    assert_eq!(follower.data().await, "across");
    until(async || RedisServer::listeners_on(servers, NEWS).await == 2).await;
    assert_files_work(&writer, &reader, servers).await;
}

/// Files use commands of their own, and a denied one that only tidies up would fail no request.
async fn assert_files_work(writer: &Hub, reader: &Hub, servers: &[&RedisServer]) {
    let Team { ada, coder, .. } = Team::at(writer).await;
    for server in servers {
        server.run(&["ACL", "LOG", "RESET"]).await;
    }
    coder.ok("write_file", json!({ "path": "notes.md", "content": "small" })).await;
    let upload = coder.announce("build.bin", b"large").await;
    assert_eq!(upload.put(writer, b"wrong".to_vec()).await.refusal().1, "hash_mismatch");
    upload.put(writer, b"large".to_vec()).await.ok();
    coder.ok("complete_file_upload", json!({ "file_id": upload.file })).await;
    for (path, content) in [("notes.md", "small"), ("build.bin", "large")] {
        assert_eq!(coder.at(reader).ok("read_file", json!({ "path": path })).await["content"], content);
        assert_eq!(ada.ok("delete_file", json!({ "path": path })).await["versions_deleted"], 1);
    }
    for server in servers {
        let denied: Vec<redis::Value> = server.ask(&["ACL", "LOG"]).await;
        assert_eq!(denied, []);
    }
}

/// Makes a user with the rights that the manual lists. The default user, which the test goes on using,
/// loses what a node would need.
pub async fn admit_only_the_hub_s_user(server: &RedisServer) {
    let manual = include_str!("../../../docs/cluster.md");
    let rights = manual.split("```").find(|block| block.trim_start().starts_with("~tidewire")).unwrap();
    let command = ["ACL", "SETUSER", "hub", "on", ">hush"].into_iter().chain(rights.split_whitespace());
    server.run(&command.collect::<Vec<_>>()).await;
    server.run(&["ACL", "SETUSER", "default", "-@scripting", "-ssubscribe"]).await;
}

fn client_flags(tls: &Certificates) -> [String; 3] {
    ["ca", "cert", "key"].map(|name| format!("--redis-{name}={}", tls.file(name)))
}

#[tokio::test]
async fn a_password_is_needed_and_never_shown() {
    let redis = RedisServer::start(&["--requirepass", "hush/@:%"]);
    let url = |credentials| format!("redis://{credentials}127.0.0.1:{}", redis.port);
    for credentials in ["", ":hush@", "nobody:hush@"] {
        let error = refusal(&url(credentials), &[]).await;
        assert_mentions(&error.to_lowercase(), "password");
        assert!(!error.contains("hush"), "{error}");
    }
    let [writer, reader] = nodes(&url(":hush%2F%40%3A%25@"), &[]).await;
    let mut follower = Follower::open(&reader.anonymous(), Transport::Sse, NEWS, Some("start")).await;
    publish(&writer, "across").await;
    assert_eq!(follower.data().await, "across");
    assert!(!writer.printed.contains("hush"), "{}", writer.printed);
}

#[tokio::test]
async fn a_user_needs_only_the_hub_s_own_keys_and_none_of_the_admin_commands() {
    let redis = RedisServer::start(&[]);
    admit_only_the_hub_s_user(&redis).await;
    redis.run(&["ACL", "SETUSER", "hub", "-@admin"]).await;
    // Without `CONFIG`, the hub cannot see that this Redis syncs.
    let flags = ["--redis-allow-data-loss"];
    assert_works(&format!("redis://hub:hush@127.0.0.1:{}", redis.port), &flags, &[&redis]).await;
}

#[tokio::test]
async fn tls_needs_the_right_authority_and_a_client_certificate_if_redis_asks_for_one() {
    let (tls, stranger) = (Certificates::new(), Certificates::new());
    let redis = Server::start("", Some(&tls));
    let url = format!("rediss://{}", redis.address());
    let ([ca, cert, key], [wrong_ca, ..]) = (&client_flags(&tls), &client_flags(&stranger));

    assert_mentions(&refusal(&url, &[wrong_ca, cert, key]).await, "certificate");
    assert_mentions(&refusal(&url, &[cert, key]).await, "certificate");
    assert_mentions(&refusal(&url, &[ca]).await, &redis.address());
    assert_mentions(&refusal(&url, &["--redis-ca", "absent.pem"]).await, "absent.pem");
    assert_works(&url, &[ca, cert, key], &[&redis]).await;

    let redis = Server::start("--tls-auth-clients no", Some(&tls));
    assert_works(&format!("rediss://{}", redis.address()), &[ca], &[&redis]).await;
}

#[tokio::test]
async fn sentinel_works_with_tls_a_user_and_a_password_of_its_own() {
    let tls = Certificates::new();
    let (redis, [ca, cert, key]) = (Replicated::start(Some(&tls)).await, &client_flags(&tls));
    admit_only_the_hub_s_user(&redis.primary).await;
    redis.sentinel.run(&["ACL", "SETUSER", "default", ">psst"]).await;
    let url = |password| {
        format!(
            "rediss+sentinel://hub:hush@{}/{SERVICE}/3?sentinel_password={password}",
            redis.sentinel.address()
        )
    };
    let error = refusal(&url("psst-not"), &[ca, cert, key]).await;
    assert!(!error.contains("psst") && !error.contains("hush"), "{error}");
    assert_works(&url("psst"), &[ca, cert, key], &[&redis.primary]).await;
    assert!(redis.primary.reports("db3:keys=").await);
}

#[tokio::test]
async fn a_cluster_works_with_tls_and_a_user() {
    let tls = Certificates::new();
    let (redis, [ca, cert, key]) = (Sharded::start(Some(&tls)).await, &client_flags(&tls));
    let [one, other] = &redis.shards;
    for shard in [one, other] {
        admit_only_the_hub_s_user(shard).await;
    }
    let url = format!("rediss+cluster://hub:hush@{},{}", one.address(), other.address());
    assert_works(&url, &[ca, cert, key], &[one, other]).await;
}
