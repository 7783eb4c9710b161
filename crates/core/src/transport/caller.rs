//! Who sent a request, and from where.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use http::{
    HeaderMap, HeaderName,
    header::{AUTHORIZATION, FORWARDED, HOST, ORIGIN},
    uri::Authority,
};

use super::{Hub, Site};
use crate::{
    Refusal,
    access::{Address, Credential, Digest, Guess, Holder, Revocation, SMALL_BYTES, TokenError},
    limits::Limits,
};

pub const UNGUESSABLE_BYTES: usize = 32;
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
/// A browser that has signed in to a proxy sends one of these with every request. It is not meant for the hub.
const BROWSER_SCHEMES: [&str; 4] = ["basic", "digest", "negotiate", "ntlm"];

#[derive(Clone)]
pub struct Caller {
    pub who: Credential,
    pub peer: Peer,
    pub holder: Holder,
    /// What receipts are filed and sealed under. Where answers hold secrets, the store cannot derive it.
    pub scope: Digest,
    /// Tells when its key is revoked.
    pub revocation: Option<Arc<Revocation>>,
}

#[derive(Clone, Copy)]
pub struct Peer {
    pub address: Address,
    /// It has the privileges of `--local`.
    pub local: bool,
    /// It is a page from an origin that the operator has not allowed.
    pub foreign: bool,
}

impl Peer {
    pub fn new(site: &Site, ip: IpAddr, headers: &HeaderMap) -> Self {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let (host, origin) = (text(HOST).unwrap_or_default(), text(ORIGIN));
        let same_origin = origin.is_none_or(|origin| {
            origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host))
        });
        let allowed = |origin: &str| site.allowed_origins.iter().any(|each| each == "*" || each == origin);
        let is_forwarded = || {
            [FORWARDED.as_str(), FORWARDED_FOR.as_str(), "x-forwarded-host", "x-real-ip"]
                .iter()
                .any(|&name| headers.contains_key(name))
        };
        Self {
            address: client_ip(site, ip.to_canonical(), headers).into(),
            // A page that rebinds its own name to this machine still sends that name as its host.
            local: site.local
                && ip.to_canonical().is_loopback()
                && is_loopback(host)
                && same_origin
                && !is_forwarded(),
            foreign: !same_origin && !origin.is_some_and(allowed),
        }
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// Walks `X-Forwarded-For` from the right for as long as a trusted proxy wrote the entry.
fn client_ip(site: &Site, mut ip: IpAddr, headers: &HeaderMap) -> IpAddr {
    let lines = headers.get_all(FORWARDED_FOR).into_iter().map(|line| line.to_str().unwrap_or_default());
    for hop in lines.flat_map(|line| line.split(',')).map(str::trim).rev() {
        // Some proxies write the client's port too.
        match hop.parse().or_else(|_| hop.parse().map(|hop: SocketAddr| hop.ip())) {
            Ok(hop) if site.trusted_proxies.iter().any(|net| net.contains(&ip)) => ip = hop.to_canonical(),
            _ => break,
        }
    }
    ip
}

impl Caller {
    pub fn anonymous(hub: &Hub, peer: Peer) -> Self {
        // A stranger must not be given the answer to another's write, nor what `--local` gave to a program here.
        let scope = if peer.local {
            Digest::of(&["local"])
        } else {
            Digest::of(&["stranger", &peer.address.0.to_string()])
        };
        Self::new(hub, Credential::Anonymous, peer, scope)
    }

    fn new(hub: &Hub, who: Credential, peer: Peer, scope: Digest) -> Self {
        Self { holder: hub.rates.holder(&who, peer.address), who, peer, scope, revocation: None }
    }

    /// The largest body or message that it may send, and the words for that limit.
    pub fn max_request(&self, limits: &Limits) -> (usize, &'static str) {
        // Those who can only read need no more, and a crowd of them must not be able to fill memory.
        match &self.who {
            _ if limits.max_request_bytes <= SMALL_BYTES => (limits.max_request_bytes, ""),
            Credential::Anonymous => (SMALL_BYTES, " without a token"),
            Credential::Metrics => (SMALL_BYTES, " with a token that only reads"),
            Credential::Grant(grant) if grant.only_reads => (SMALL_BYTES, " with a token that only reads"),
            _ => (limits.max_request_bytes, ""),
        }
    }

    pub async fn from_headers(hub: &Hub, peer: Peer, headers: &HeaderMap) -> Result<Self, Refusal> {
        let Some(header) = headers.get(AUTHORIZATION) else {
            return Ok(Self::anonymous(hub, peer));
        };
        match header.to_str().unwrap_or_default().trim().split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                Self::with_token(hub, peer, token).await
            }
            Some((scheme, _)) if BROWSER_SCHEMES.iter().any(|each| scheme.eq_ignore_ascii_case(each)) => {
                Ok(Self::anonymous(hub, peer))
            }
            _ => Err(TokenError::Invalid("the header must read `Authorization: Bearer TOKEN`".into()).into()),
        }
    }

    pub async fn with_token(hub: &Hub, peer: Peer, token: &str) -> Result<Self, Refusal> {
        let token = token.trim();
        let mut admitted = Self::admit(hub, peer, token).await;
        let is_unknown =
            admitted.as_ref().is_err_and(|refusal| refusal.reason() == Some(&TokenError::Unknown));
        if is_unknown && hub.store.log.is_shared() {
            // Another node may have just rotated the admin token.
            hub.keyring.refresh().await?;
            admitted = Self::admit(hub, peer, token).await;
        }
        let is_invalid =
            admitted.as_ref().is_err_and(|why| matches!(why.reason(), Some(TokenError::Invalid(_))));
        if is_invalid && hub.authenticator.refresh(token).await? {
            admitted = Self::admit(hub, peer, token).await;
        }
        admitted.map_err(|refusal| match refusal.reason() {
            Some(TokenError::Unknown | TokenError::Invalid(_)) => {
                hub.rates.failed(peer.address, Guess::Token, refusal)
            }
            _ => refusal,
        })
    }

    async fn admit(hub: &Hub, peer: Peer, token: &str) -> Result<Self, Refusal> {
        let admin = hub.authenticator.admin();
        let (who, from_admin) = hub.authenticator.read_token(token, hub.store.log.now())?;
        // Only a short token of the operator's choosing can be guessed. Barring the others would let one client with a stale key
        // lock out everyone who shares its address.
        if matches!(who, Credential::Admin | Credential::Metrics) && token.len() < UNGUESSABLE_BYTES {
            hub.rates.may_guess(peer.address, Guess::Token)?;
        }
        // Only a subject shows that two grants have one holder.
        let scope = if who.subject().is_some() { who.principal() } else { Digest::of(&["scope", token]) };
        Self::new(hub, who, peer, scope).confirm(hub, from_admin.then_some(admin)).await
    }

    pub async fn with_ticket(hub: &Hub, peer: Peer, ticket: &str) -> Result<Self, Refusal> {
        let admin = hub.authenticator.admin();
        let who = hub.authenticator.read_ticket(ticket, hub.store.log.now())?;
        Self::new(hub, who, peer, Digest::of(&["scope", ticket])).confirm(hub, Some(admin)).await
    }

    /// `made_from` is the admin token that what it showed depends on, if it does.
    async fn confirm(self, hub: &Hub, made_from: Option<Digest>) -> Result<Self, Refusal> {
        let revocation = hub.store.revocations.watch(&self.who, made_from.is_some());
        let current = made_from.is_none_or(|admin| admin == hub.authenticator.admin());
        hub.revocations.check(&self.who).await?;
        if current && hub.streams.confirms(&self.who).await? {
            Ok(Self { revocation, ..self })
        } else {
            Err(TokenError::Unknown.into())
        }
    }

    /// Ends when its key is revoked, which for most is never.
    pub fn revoked(&self) -> impl Future<Output = ()> + use<> {
        let revocation = self.revocation.clone();
        async move {
            match &revocation {
                Some(revocation) => revocation.revoked().await,
                None => std::future::pending().await,
            }
        }
    }
}
