//! The embedded store on a small file system that really fills up.

use std::{fs, io, path::Path, process::Command};

use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    bar::{ACTIONS, guest},
    support::{
        Follower, Hub, Setup, Transport,
        fixtures::{NEWS, NEWS_EVENTS, assert_mentions, publish, stored_data},
        until,
    },
    workspace::Team,
};

/// Runs the rest of its command line with 8 MiB mounted on `$0`, which needs no root and ends with it.
const ON_A_SMALL_DISK: [&str; 6] = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    r#"mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@""#,
];

#[tokio::test]
async fn a_full_disk_refuses_writes_while_reads_go_on_and_room_mends_it_without_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let disk = directory.path().to_str().unwrap();
    let wrapper = [&ON_A_SMALL_DISK[..], &[disk]].concat();
    if !Command::new(wrapper[0]).args(&wrapper[1..]).arg("true").status().is_ok_and(|end| end.success()) {
        return eprintln!("not tested: this system lets no user mount a file system of their own");
    }
    // Its log is on a full disk too.
    let setup = Setup::flags(&["--data", disk]).embedded().through(&wrapper).log_to(Path::new("/dev/full"));
    let hub = Hub::start_with(setup).await;
    let open = async |transport| Follower::open(&hub.anonymous(), transport, NEWS, Some("start")).await;
    publish(&hub, "before").await;
    let mut followers = join_all(Transport::ALL.map(open)).await;
    let (krill, line) = (guest(&hub, "Krill", "table_1").await, json!({ "type": "speak", "content": "hi" }));
    let file = vec![7; 600_000];
    let upload = Team::at(&hub).await.coder.announce("build.bin", &file).await;

    let filler = format!("/proc/{}/root{disk}/filler", hub.pid());
    assert_eq!(fs::write(&filler, vec![0; 8 << 20]).unwrap_err().kind(), io::ErrorKind::StorageFull);
    // The journal takes a little room ahead of itself, which small writes use up.
    let padding = async |bytes| {
        hub.admin().post("/api/v1/channels/other/events", json!({ "data": "x".repeat(bytes) })).await
    };
    assert_eq!(padding(200_000).await.refusal(), (503, "store_full"));
    for bytes in [16_000, 2000, 0] {
        until(async || padding(bytes).await.status == 503).await;
    }
    for data in ["small".into(), "large".repeat(100_000), "again".into()] {
        let refused = hub.admin().post(NEWS_EVENTS, json!({ "data": data })).await;
        assert_eq!(refused.refusal(), (503, "store_full"));
        assert_mentions(&refused.text, "full");
        assert!(refused.headers.contains_key("retry-after"));
    }
    assert_eq!(krill.post(ACTIONS, &line).await.refusal(), (503, "store_full"));
    assert_eq!(upload.put(&hub, file.clone()).await.refusal(), (503, "store_full"));
    krill.get("/history?stream=bar").await.ok();
    assert_eq!(stored_data(&hub).await, json!(["before"]));
    for path in ["/ready", "/api/v1/rooms/main_bar/state", "/poll?stream=channel:public.unloaded"] {
        hub.anonymous().get(path).await.ok();
    }
    followers.extend(join_all(Transport::ALL.map(open)).await);
    assert_eq!(join_all(followers.iter_mut().map(Follower::data)).await, vec![Value::from("before"); 6]);

    fs::remove_file(&filler).unwrap();
    krill.post(ACTIONS, &line).await.ok();
    upload.put(&hub, file).await.ok();
    publish(&hub, "after").await;
    assert_eq!(join_all(followers.iter_mut().map(Follower::data)).await, vec![Value::from("after"); 6]);
    assert_eq!(stored_data(&hub).await, json!(["before", "after"]));
}
