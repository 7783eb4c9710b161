//! Rate limits and connection caps, kept per node.

use std::{
    hash::{BuildHasher, Hash},
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use dashmap::DashMap;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use super::{Credential, Digest};
use crate::{limits::Limits, refusal::Refusal};

/// A quiet caller may spend this many seconds' worth of requests at once, as a page load does.
const REQUEST_BURST: NonZeroU32 = NonZeroU32::new(4).unwrap();
/// How many callers' worth of requests a crowd may make.
const CROWD: NonZeroU32 = NonZeroU32::new(10).unwrap();

/// What limits count a caller without a token by: an IPv4 address, or an IPv6 /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(IpAddr);

impl From<IpAddr> for Address {
    fn from(ip: IpAddr) -> Self {
        Self(match ip.to_canonical() {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            v4 => v4,
        })
    }
}

struct Rate<K: Hash + Eq + Clone> {
    limiter: Option<DefaultKeyedRateLimiter<K>>,
    burst: NonZeroU32,
    /// Completes "the limit is …".
    name: String,
}

impl<K: Hash + Eq + Clone> Rate<K> {
    fn new(lifted: bool, quota: Quota, name: String) -> Self {
        let limiter = (!lifted).then(|| RateLimiter::keyed(quota));
        Self { limiter, burst: quota.burst_size(), name }
    }

    fn spend(&self, key: impl FnOnce() -> K, amount: u32) -> Result<(), Refusal> {
        let (Some(limiter), Some(amount)) = (&self.limiter, NonZeroU32::new(amount)) else { return Ok(()) };
        match limiter.check_key_n(&key(), amount.min(self.burst)) {
            Ok(Err(until)) => Err(self.refusal(until.wait_time_from(limiter.clock().now()))),
            _ => Ok(()),
        }
    }

    fn refusal(&self, wait: Duration) -> Refusal {
        Refusal::too_soon("rate_limited", format!("the limit is {}", self.name), wait)
    }

    fn forget_idle(&self) {
        if let Some(limiter) = &self.limiter {
            limiter.retain_recent();
            limiter.shrink_to_fit();
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Spender {
    Principal(Digest),
    Address(Address),
}

impl Spender {
    fn new(who: &Credential, address: Address) -> Self {
        match who {
            Credential::Anonymous => Self::Address(address),
            _ => Self::Principal(who.principal()),
        }
    }
}

/// What can be guessed at. Each is counted apart, so that a stale key does not bar a good code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Guess {
    Token,
    Code,
}

/// A limit that one venue has of its own.
pub struct Allowance {
    /// What it counts: "joins", say.
    pub of: &'static str,
    pub per_minute: NonZeroU32,
}

pub struct Rates {
    allowances: DashMap<&'static str, Rate<Spender>>,
    lifted: bool,
    subscriptions: Rate<Spender>,
    requests: Rate<Spender>,
    crowds: Rate<Spender>,
    lines: Rate<Spender>,
    events: Rate<Spender>,
    failures: Rate<(Address, Guess)>,
    /// Addresses that are over the failure limit, and until when.
    barred: DashMap<(Address, Guess), Instant>,
    seats: Arc<Seats>,
    max_anonymous_seats: NonZeroU32,
    max_member_seats: NonZeroU32,
}

/// How many each holder has. A holder is the hash of a [`Spender`], since every idle socket keeps one.
type Seats = DashMap<u64, u32>;

/// One open connection of a member, or of an address without a token.
pub struct Seat {
    seats: Arc<Seats>,
    holder: u64,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.remove_if_mut(&self.holder, |_, taken| {
            *taken -= 1;
            *taken == 0
        });
    }
}

impl Rates {
    pub fn new(limits: &Limits) -> Self {
        let (requests, lines) = (limits.requests_per_second, limits.lines_per_minute);
        let (events, failures) = (limits.events_per_second, limits.failed_credentials_per_minute);
        let bursty = Quota::per_second(requests).allow_burst(requests.saturating_mul(REQUEST_BURST));
        let streams = limits.max_subscriptions.max(bursty.burst_size());
        let (lifted, crowd) = (limits.no_rate_limits, requests.saturating_mul(CROWD));
        Self {
            allowances: DashMap::new(),
            lifted,
            subscriptions: Rate::new(
                lifted,
                bursty.allow_burst(streams),
                format!("{streams} subscriptions at once, then {requests} a second"),
            ),
            requests: Rate::new(lifted, bursty, format!("{requests} requests a second")),
            crowds: Rate::new(lifted, Quota::per_second(crowd), format!("{crowd} requests a second")),
            lines: Rate::new(lifted, Quota::per_minute(lines), format!("{lines} lines a minute")),
            events: Rate::new(lifted, Quota::per_second(events), format!("{events} events a second")),
            failures: Rate::new(
                lifted,
                Quota::per_minute(failures),
                format!("{failures} wrong tokens or codes a minute from one address"),
            ),
            barred: DashMap::new(),
            seats: Arc::default(),
            max_anonymous_seats: limits.max_anonymous_connections,
            max_member_seats: limits.max_member_connections,
        }
    }

    /// The admin and channel tokens belong to the operator's own backends, and are limited by events.
    pub fn request(&self, who: &Credential, address: Address) -> Result<(), Refusal> {
        match who {
            Credential::Admin | Credential::Grant(_) => Ok(()),
            _ => self.requests.spend(|| Spender::new(who, address), 1),
        }
    }

    pub fn request_from_crowd(&self, who: &Credential, address: Address) -> Result<(), Refusal> {
        self.crowds.spend(|| Spender::new(who, address), u32::from(!matches!(who, Credential::Admin)))
    }

    /// A socket may fill up with streams at once, as it must after a reconnect.
    pub fn subscription(&self, who: &Credential, address: Address) -> Result<(), Refusal> {
        self.subscriptions.spend(|| Spender::new(who, address), u32::from(!matches!(who, Credential::Admin)))
    }

    pub fn spend(
        &self,
        &Allowance { of, per_minute }: &Allowance,
        who: &Credential,
        address: Address,
    ) -> Result<(), Refusal> {
        let start =
            || Rate::new(self.lifted, Quota::per_minute(per_minute), format!("{per_minute} {of} a minute"));
        self.allowances.entry(of).or_insert_with(start).spend(|| Spender::new(who, address), 1)
    }

    pub fn line(&self, who: &Credential, address: Address) -> Result<(), Refusal> {
        self.lines.spend(|| Spender::new(who, address), 1)
    }

    pub fn events(&self, who: &Credential, address: Address, count: u32) -> Result<(), Refusal> {
        self.events.spend(|| Spender::new(who, address), count)
    }

    /// Refuses an address that has guessed too often. Ask before telling it whether a guess was right.
    pub fn may_guess(&self, address: Address, guess: Guess) -> Result<(), Refusal> {
        let wait =
            self.barred.get(&(address, guess)).and_then(|until| until.checked_duration_since(Instant::now()));
        wait.map_or(Ok(()), |wait| Err(self.failures.refusal(wait)))
    }

    /// Counts a wrong token or code, and returns what to answer: `wrong`, or that there were too many.
    pub fn failed(&self, address: Address, guess: Guess, wrong: Refusal) -> Refusal {
        let Err(limited) = self.failures.spend(|| (address, guess), 1) else { return wrong };
        let wait = Duration::from_secs(limited.retry_after_seconds.unwrap_or_default());
        self.barred.insert((address, guess), Instant::now() + wait);
        limited
    }

    /// Counts a connection, unless it is from one of the operator's own backends.
    pub fn seat(&self, who: &Credential, address: Address) -> Result<Option<Seat>, Refusal> {
        let (max, whose) = match who {
            Credential::Anonymous if !self.lifted => {
                (self.max_anonymous_seats, "without a token from one address")
            }
            Credential::Member { .. } if !self.lifted => (self.max_member_seats, "with one key"),
            _ => return Ok(None),
        };
        let holder = self.seats.hasher().hash_one(Spender::new(who, address));
        let mut taken = self.seats.entry(holder).or_default();
        if *taken >= max.get() {
            let message = format!("the limit is {max} connections {whose}");
            return Err(Refusal::too_soon("too_many_connections", message, Duration::from_secs(5)));
        }
        *taken += 1;
        Ok(Some(Seat { seats: self.seats.clone(), holder }))
    }

    pub fn forget_idle(&self) {
        [&self.requests, &self.crowds, &self.subscriptions, &self.lines, &self.events]
            .into_iter()
            .for_each(Rate::forget_idle);
        self.allowances.iter().for_each(|rate| rate.forget_idle());
        self.failures.forget_idle();
        self.barred.retain(|_, until| *until > Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        text.parse::<IpAddr>().unwrap().into()
    }

    #[test]
    fn ipv6_counts_by_its_network_and_mapped_ipv4_as_itself() {
        assert_eq!(address("2001:db8::1"), address("2001:db8::ffff:2"));
        assert_ne!(address("2001:db8::1"), address("2001:db8:0:1::1"));
        assert_eq!(address("::ffff:192.0.2.1"), address("192.0.2.1"));
    }
}
