//! Poets who post out of turn as often as not, and a teacher who resets the table.

use serde_json::{Value, json};
use tidewire_poetry::Table;

use super::{Audited, Client, Outline, items};
use crate::simulation::{dice, story::Effect};

/// Returns the table's stream.
pub async fn set_up(admin: &Client) -> String {
    let settings = json!({ "name": "Class", "referee": dice::one_in(2) });
    let table = admin.must("POST /api/v1/poetry/tables", settings).await;
    let path = |url: &str| table[url].as_str().unwrap().trim_start_matches("http://hub").to_owned();
    let (base, teacher, stream) = (path("base_url"), path("teacher_url"), path("stream"));
    let stranger = Client::anonymous(&admin.world);
    for name in ["Basho", "Issa", "Buson"] {
        let (poet, base, stream) = (stranger.clone(), base.clone(), stream.clone());
        admin.world.cast(2500, move || post(poet.clone(), name, base.clone(), stream.clone()));
    }
    let client = stranger.clone();
    admin.world.cast(12_000, move || {
        let (client, route) = (client.clone(), format!("POST {teacher}/control/reset"));
        async move { client.call(&route, json!({})).await }
    });
    let key = stranger.must(&format!("GET {base}/table"), Value::Null).await;
    stranger.with(&key["token"]).follow(&[&stream], &[]);
    stranger.follow(&[&stream], &[&stream]);
    stream
}

async fn post(poet: Client, name: &str, base: String, stream: String) {
    let (route, body) =
        (format!("POST {base}/posts"), |text: &str| json!({ "agent_name": name, "text": text }));
    match dice::number(0..5) {
        0 => drop(poet.write(&route, body("FINAL:\na\nb\nc\nd"), Effect::Unmarked).await),
        1 => {
            drop(poet.say(&route, (&stream, "post.created"), |text| body(&format!("FEEDBACK: {text}"))).await)
        }
        _ => drop(poet.say(&route, (&stream, "post.created"), body).await),
    }
}

/// Without its words, which a redaction takes from snapshots before it tells followers.
fn stage(round: &Value) -> Value {
    json!([round["phase"], round["opened_by"], round["awaiting_feedback"], items(&round["lines"]).count()])
}

impl Audited for Table {
    fn outline(snapshot: &Value) -> Outline {
        let posts = items(&snapshot["posts"]).count().into();
        [("round".into(), stage(&snapshot["round"])), ("posts".into(), posts)].into()
    }

    fn amend(outline: &mut Outline, name: &str, event: &Value) {
        let posts = match name {
            "table.reset" => 0,
            _ => outline["posts"].as_u64().unwrap() + u64::from(name == "post.created"),
        };
        outline.extend([("round".into(), stage(&event["data"]["round"])), ("posts".into(), posts.into())]);
    }
}
