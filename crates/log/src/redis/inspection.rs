//! Looks for the damage that reading each space's checkpoint, records and blobs would not show.

use std::collections::BTreeSet;

use futures::TryStreamExt;

use super::{
    encoding::{self, topic_word},
    invocation::{Script, script},
    layout,
    link::Link,
    reads,
    scan::{self, AT_ONCE},
};
use crate::{LogError, Result};

static INSPECT: Script = script!("no-writes", "inspect.lua");
static UNFILED: Script = script!("no-writes", "unfiled.lua");

/// It starts from the keys, since a space that has lost its `meta` is in no list.
pub async fn inspect(link: &Link) -> Result<Vec<String>> {
    let found = scan::keys(link, "tidewire:{*}:*").map_ok(|key| inspect_key(link, key));
    let add = |mut all: BTreeSet<String>, faults| async move {
        all.extend(faults);
        Ok(all)
    };
    Ok(found.try_buffered(AT_ONCE).try_fold(BTreeSet::new(), add).await?.into_iter().collect())
}

async fn inspect_key(link: &Link, key: String) -> Result<Vec<String>> {
    let Some((space, part)) = layout::read_key(&key).filter(|(_, part)| !part.starts_with("receipt")) else {
        return Ok(Vec::new());
    };
    match faults_near(link, space, part).await {
        Err(LogError::Damaged(fault)) => Ok(vec![fault]),
        faults => Ok(faults?.iter().map(|fault| format!("in `{space}`, {fault}")).collect()),
    }
}

async fn faults_near(link: &Link, space: &str, part: &str) -> Result<Vec<String>> {
    let mut call = INSPECT.on(space);
    call.key("checkpoint").key("blobs");
    if let Some(blob) = part.strip_prefix("blob:") {
        call.key(part).bytes(blob);
    }
    let mut faults: Vec<String> = call.read(link).await?;
    if part == "records"
        && let Some(seq) = first_unfiled(link, space).await?
    {
        faults.push(format!("the topic index lacks event {seq}, and perhaps later ones"));
    }
    Ok(faults)
}

async fn first_unfiled(link: &Link, space: &str) -> Result<Option<u64>> {
    let (head, mut next) = (reads::extent(link, space).await?.head.seq(), Some(1));
    while let Some(first) = next {
        let (found, mut call) = (reads::range(link, space, first..=head).await?, UNFILED.on(space));
        for (seq, stored) in &found.records {
            let topics = encoding::read_record(space, *seq, stored).map(|sound| sound.topics());
            for topic in topics.iter().flatten().filter(|topic| !topic.is_empty()) {
                call.text(topic_word(topic)).text(seq);
            }
        }
        if let Some(seq) = call.read(link).await? {
            return Ok(Some(seq));
        }
        next = found.next_seq();
    }
    Ok(None)
}
