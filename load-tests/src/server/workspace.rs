//! The hub's workspace: filling a room, and calling its tools on a socket or over MCP.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Endpoint,
    tidewire::{ADMIN_TOKEN, call, request, socket},
};
use crate::{fault::Fault, generator::Caller};

const BASE: &str = "/api/v1/workspace";
/// Few, since each new member is answered with all the others.
const JOINS_IN_FLIGHT: usize = 16;

/// A room of one owner.
pub struct Room {
    pub address: SocketAddr,
    pub id: String,
    /// Their token.
    pub owner: String,
    pub agents: Vec<Agent>,
}

pub struct Agent {
    pub plate: String,
    pub token: String,
}

impl Room {
    pub fn open(address: SocketAddr, agents: usize) -> Result<Self> {
        let (mut admin, mut made) = (Caller::connect(address, &socket(Some(ADMIN_TOKEN)))?, String::new());
        let enrol = |id| call(id, "POST", &format!("{BASE}/owners"), &[br#"{"name":"owner"}"#]);
        admin
            .call(1, 1, enrol, |_, body| text(&parse(body.as_bytes())?["token"]).map(|token| made = token))?;

        let mut owner = Tools::connect(address, &made)?;
        let id = text(&owner.one("create_room", json!({ "name": "Load" }))?["room"])?;
        let names: Vec<_> = (0..agents).map(|n| json!({ "name": format!("agent-{n}") })).collect();
        let agent =
            |issued: &Value| Ok(Agent { plate: text(&issued["plate"])?, token: text(&issued["token"])? });
        let agents = owner.each("issue_passport", &names, JOINS_IN_FLIGHT, agent)?;
        let seats: Vec<_> = agents.iter().map(|agent| json!({ "room": id, "plate": agent.plate })).collect();
        owner.each("add_member", &seats, JOINS_IN_FLIGHT, |_| Ok(()))?;
        Ok(Self { address, id, owner: made, agents })
    }
}

/// One member's socket.
pub struct Tools(Caller);

impl Tools {
    pub fn connect(address: SocketAddr, token: &str) -> Result<Self> {
        Caller::connect(address, &Way::Socket.endpoint(token)).map(Self)
    }

    pub fn one(&mut self, tool: &str, args: Value) -> Result<Value> {
        Ok(self.each(tool, &[args], 1, |answer| Ok(answer.clone()))?.remove(0))
    }

    /// Calls `tool` with each of `args`, `window` at a time. Returns what `keep` makes of the answers.
    pub fn each<T>(
        &mut self,
        tool: &str,
        args: &[Value],
        window: usize,
        keep: impl Fn(&Value) -> Result<T, Fault>,
    ) -> Result<Vec<T>> {
        let frame = |id: usize| tool_call(id, tool, &args[id]);
        self.0.collect(args.len(), window, frame, |body| keep(&parse(body.as_bytes())?))
    }
}

/// How an agent reaches its tools.
#[derive(Clone, Copy)]
pub enum Way {
    Socket,
    Mcp,
}

impl Way {
    pub fn endpoint(self, token: &str) -> Endpoint<'_> {
        match self {
            Self::Socket => socket(Some(token)),
            Self::Mcp => Endpoint::HTTP,
        }
    }

    pub fn request(self, token: &str, id: usize, tool: &str, args: &Value) -> Vec<u8> {
        match self {
            Self::Socket => tool_call(id, tool, args),
            Self::Mcp => {
                let params = json!({ "name": tool, "arguments": args });
                let body = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
                request("POST", "/mcp", token, &body.to_string()).into()
            }
        }
    }

    /// The tool's result in a message from the hub, unless that is a greeting. A refusal is a fault.
    pub fn result(self, message: &[u8]) -> Result<Option<Value>, Fault> {
        let mut parsed = parse(message)?;
        match self {
            Self::Socket if parsed["type"] == "hello" => Ok(None),
            Self::Socket if parsed["status"] == 200 => Ok(Some(parsed["body"].take())),
            Self::Mcp if parsed["result"]["isError"] == false => {
                Ok(Some(parsed["result"]["structuredContent"].take()))
            }
            _ => Err(Fault::unexpected(message)),
        }
    }
}

fn tool_call(id: usize, tool: &str, args: &Value) -> Vec<u8> {
    call(id, "POST", &format!("{BASE}/tools/{tool}"), &[args.to_string().as_bytes()])
}

pub fn text(value: &Value) -> Result<String, Fault> {
    value.as_str().map(String::from).ok_or_else(|| Fault::Unexpected(format!("{value} in place of a text")))
}

fn parse(message: &[u8]) -> Result<Value, Fault> {
    serde_json::from_slice(message).map_err(|_| Fault::unexpected(message))
}
