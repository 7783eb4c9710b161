//! A Lua script, and one call of it with its keys and arguments.

use std::{fmt::Display, io::Write, sync::LazyLock};

use redis::{Cmd, FromRedisValue, RedisResult, RedisWrite};
use smallvec::SmallVec;

use super::{
    layout::{key_pieces, write_marker_key},
    link::Link,
};
use crate::MarkerId;

pub struct Script {
    pub source: &'static str,
    pub hash: LazyLock<String>,
}

/// A script of `shared.lua` and then these files. The header makes Redis refuse it before it starts when memory is
/// full, and not half way through.
macro_rules! script {
    ($flags:literal, $($file:literal),+) => {{
        const SOURCE: &str = concat!(
            "#!lua flags=", $flags, "\n", include_str!("lua/shared.lua"), $(include_str!(concat!("lua/", $file))),+
        );
        Script { source: SOURCE, hash: std::sync::LazyLock::new(|| redis::Script::new(SOURCE).get_hash().into()) }
    }};
}
pub(super) use script;

/// How a command names its script.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    ByHash,
    /// For a server that does not know the hash. The crate's own runner would load the script on every node of a
    /// cluster, and so fail while any one is down.
    BySource,
}

pub struct Invocation<'a> {
    script: &'static Script,
    space: &'a str,
    /// The keys and then the arguments, end to end.
    bytes: Vec<u8>,
    ends: SmallVec<[usize; 20]>,
    keys: usize,
}

impl Script {
    /// A call with the four keys that `shared.lua` names.
    pub fn on<'a>(&'static self, space: &'a str) -> Invocation<'a> {
        let (bytes, ends) = (Vec::with_capacity(768), SmallVec::new());
        let mut call = Invocation { script: self, space, bytes, ends, keys: 0 };
        call.key("meta").key("records").key("filed");
        call.keys += 1;
        call.written(|out| write_marker_key(out, MarkerId::of(space)));
        call
    }
}

impl Invocation<'_> {
    /// Adds one of the space's keys. They all come before the first argument.
    pub fn key(&mut self, part: &str) -> &mut Self {
        assert_eq!(self.keys, self.ends.len(), "a key came after an argument");
        self.keys += 1;
        let pieces = key_pieces(self.space, part);
        self.written(|out| pieces.iter().for_each(|piece| out.extend_from_slice(piece.as_bytes())))
    }

    /// Adds an argument that `write` appends to a buffer.
    pub fn written(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
        self
    }

    pub fn bytes(&mut self, argument: impl AsRef<[u8]>) -> &mut Self {
        self.written(|out| out.extend_from_slice(argument.as_ref()))
    }

    pub fn text(&mut self, argument: impl Display) -> &mut Self {
        self.written(|out| write!(out, "{argument}").expect("a Vec takes any write"))
    }

    pub fn first_key(&self) -> &[u8] {
        &self.bytes[..self.ends[0]]
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn command(&self, naming: Naming) -> Cmd {
        let (name, script) = match naming {
            Naming::ByHash => ("EVALSHA", self.script.hash.as_str()),
            Naming::BySource => ("EVAL", self.script.source),
        };
        let mut command = Cmd::with_capacity(self.ends.len() + 3, self.bytes.len() + script.len() + 16);
        command.arg(name).arg(script).arg(self.keys);
        let mut start = 0;
        for &end in &self.ends {
            command.write_arg(&self.bytes[start..end]);
            start = end;
        }
        command
    }

    /// Runs a script that writes nothing.
    pub async fn read<T: FromRedisValue>(&self, link: &Link) -> RedisResult<T> {
        match link.query(&self.command(Naming::ByHash)).await {
            Err(error) if error.code() == Some("NOSCRIPT") => {
                link.query(&self.command(Naming::BySource)).await
            }
            answer => answer,
        }
    }
}
