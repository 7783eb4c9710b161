//! Where a hub is, read from whatever form of its URL a person has at hand.

use std::{fmt, str::FromStr};

use url::{Url, form_urlencoded::byte_serialize};

/// A hub's `http` or `https` URL, without a final slash. It may have a path, as behind a proxy.
#[derive(Clone, Debug)]
pub struct Address(String);

/// The text is no URL of a hub. The message does not quote it, since it may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum BadAddress {
    #[error("expected a URL such as http://127.0.0.1:8787 ({0})")]
    Malformed(url::ParseError),
    #[error("a hub's URL starts with http://, https://, ws:// or wss://")]
    Scheme,
    #[error("a hub's URL has no user, password or query; a token is given on its own")]
    Extras,
}

/// Any text as one part of a route's path, or as a value in its query.
pub fn in_url(text: &str) -> String {
    // Only a query reads `+` as a space.
    byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

impl Address {
    pub(super) fn socket_url(&self) -> String {
        format!("{}/ws", self.0.replacen("http", "ws", 1))
    }
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "http" | "ws" => "http",
            "https" | "wss" => "https",
            _ => return Err(BadAddress::Scheme),
        };
        let url = Url::parse(&format!("{scheme}://{rest}")).map_err(BadAddress::Malformed)?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(BadAddress::Extras);
        }
        let path = url.path().trim_end_matches('/');
        Ok(Self(url.origin().ascii_serialization() + path.strip_suffix("/ws").unwrap_or(path)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_leads_to_the_socket() {
        for (typed, socket) in [
            (" localhost:8787/ \n", "ws://localhost:8787/ws"),
            ("ws://127.0.0.1:8787/ws", "ws://127.0.0.1:8787/ws"),
            ("HTTPS://Hub.Example/tide/", "wss://hub.example/tide/ws"),
            ("wss://[::1]:9", "wss://[::1]:9/ws"),
            ("ws", "ws://ws/ws"),
        ] {
            assert_eq!(typed.parse::<Address>().unwrap().socket_url(), socket);
        }
    }

    #[test]
    fn what_is_no_hub_is_refused_without_being_quoted() {
        for typed in ["ftp://secret", "http://me:secret@hub", "hub/?token=secret", "hub:secret", "http://"] {
            assert!(!typed.parse::<Address>().unwrap_err().to_string().contains("secret"));
        }
    }
}
