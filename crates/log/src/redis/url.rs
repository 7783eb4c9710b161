//! The `--redis` URL. It holds a password, so no error here quotes it and it has no `Debug`.

use std::str::FromStr;

use http::uri::Authority;
use percent_encoding::percent_decode_str;

const FORMS: &str = "expected redis://HOST:PORT[/DB], redis+sentinel://HOST:PORT,…/SERVICE[/DB] or \
                     redis+cluster://HOST:PORT,…, with `rediss` for TLS";

/// Where a Redis is, and how to sign in to it.
#[derive(Clone)]
pub struct RedisUrl {
    pub(super) topology: Topology,
    pub(super) hosts: Vec<Host>,
    pub(super) tls: bool,
    pub(super) login: Login,
    pub(super) database: u16,
}

#[derive(Clone)]
pub enum Topology {
    Single,
    /// The hosts are sentinels, which have a login of their own.
    Sentinel {
        service: String,
        login: Login,
    },
    Cluster,
}

pub type Host = (String, u16);

#[derive(Clone, Default)]
pub struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
}

impl RedisUrl {
    /// Whether its scheme asks for TLS.
    pub fn uses_tls(&self) -> bool {
        self.tls
    }

    /// The hosts, for a message.
    pub fn hosts(&self) -> String {
        self.hosts.iter().map(|(name, port)| format!("{name}:{port}")).collect::<Vec<_>>().join(",")
    }
}

fn decoded(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8_lossy().into_owned()).filter(|text| !text.is_empty())
}

fn host(text: &str, default_port: u16) -> Result<Host, &'static str> {
    let (text, bad) =
        (text.trim(), "a host must be NAME or NAME:PORT; write / ? # in a password as %2F %3F %23");
    let authority = text.parse::<Authority>().map_err(|_| bad)?;
    let port = if authority.host() == text { default_port } else { authority.port_u16().ok_or(bad)? };
    let ipv6 = authority.host().strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let name = ipv6.filter(|name| name.contains(':')).unwrap_or(authority.host());
    if name.is_empty() || name.contains(['[', ']']) { Err(bad) } else { Ok((name.into(), port)) }
}

// A list of hosts is no valid authority, so a URL library cannot read these.
impl FromStr for RedisUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.trim().split_once("://").ok_or(FORMS)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        if query.contains('@') && !query.starts_with("sentinel_") {
            return Err("write ? in a password as %3F");
        }
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (username, password) = user.split_once(':').ok_or(user).or_else(|user| match user {
            "" => Ok(("", "")),
            _ => Err("write the login as USER:PASSWORD@, or :PASSWORD@"),
        })?;
        let mut path = rest.split('/');
        let hosts = path.next().unwrap_or_default();
        let mut path = path.filter(|segment| !segment.is_empty());

        let scheme = scheme.to_ascii_lowercase();
        let (transport, kind) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let mut topology = match kind {
            _ if !matches!(transport, "redis" | "rediss") => return Err(FORMS),
            "" if hosts.contains(',') => {
                return Err("several hosts need redis+sentinel:// or redis+cluster://");
            }
            "" => Topology::Single,
            "cluster" => Topology::Cluster,
            "sentinel" => {
                let service =
                    path.next().and_then(decoded).ok_or("name the sentinels' service: …:PORT/SERVICE")?;
                Topology::Sentinel { service, login: Login::default() }
            }
            _ => return Err(FORMS),
        };
        for (name, value) in query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        {
            match (name, &mut topology) {
                ("sentinel_username", Topology::Sentinel { login, .. }) => login.username = decoded(value),
                ("sentinel_password", Topology::Sentinel { login, .. }) => login.password = decoded(value),
                _ => {
                    return Err(
                        "the only parameters are sentinel_username and sentinel_password, for Sentinel",
                    );
                }
            }
        }
        let database = path.next().map_or(Ok(0), str::parse).map_err(|_| "the database must be a number")?;
        if path.next().is_some() {
            return Err(FORMS);
        }
        if matches!(topology, Topology::Cluster) && database != 0 {
            return Err("a cluster has only database 0");
        }
        let default_port = if matches!(topology, Topology::Sentinel { .. }) { 26379 } else { 6379 };
        Ok(Self {
            hosts: hosts.split(',').map(|each| host(each, default_port)).collect::<Result<_, _>>()?,
            topology,
            tls: transport == "rediss",
            login: Login { username: decoded(username), password: decoded(password) },
            database,
        })
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use tidewire_testkit::fuzz;

    use super::*;

    #[test]
    fn every_part_of_a_sentinel_url_is_read() {
        let url: RedisUrl =
            " REDISS+Sentinel://me:p%2F@ss@a, [::1]:7/main/3?sentinel_password=s\r\n".parse().unwrap();
        assert_eq!((url.hosts().as_str(), url.tls, url.database), ("a:26379,::1:7", true, 3));
        assert_eq!(
            (url.login.username.unwrap().as_str(), url.login.password.unwrap().as_str()),
            ("me", "p/@ss")
        );
        let Topology::Sentinel { service, login } = url.topology else { panic!("not Sentinel") };
        assert_eq!((service.as_str(), login.password.as_deref()), ("main", Some("s")));
    }

    #[test]
    fn what_would_be_ignored_is_refused() {
        for text in [
            "localhost",
            "redis://",
            "redis://:6379",
            "redis://[]",
            "redis://a,b",
            "redis://a:x",
            "redis://a/x",
            "redis://a?db=1",
            "redis+cluster://a/1",
        ] {
            assert!(text.parse::<RedisUrl>().is_err(), "{text}");
        }
    }

    /// Every part, in one spelling.
    fn spelt_out(RedisUrl { topology, hosts, tls, login, database }: RedisUrl) -> String {
        let encoded = |text: Option<String>| {
            utf8_percent_encode(&text.unwrap_or_default(), NON_ALPHANUMERIC).to_string()
        };
        let (kind, service, query) = match topology {
            Topology::Single => Default::default(),
            Topology::Cluster => ("+cluster", String::new(), String::new()),
            Topology::Sentinel { service, login } => {
                let (username, password) = (encoded(login.username), encoded(login.password));
                let query = format!("?sentinel_username={username}&sentinel_password={password}");
                ("+sentinel", encoded(Some(service)), query)
            }
        };
        let hosts = hosts.iter().map(|(name, port)| {
            assert!(!name.is_empty());
            if name.contains(':') { format!("[{name}]:{port}") } else { format!("{name}:{port}") }
        });
        let (scheme, hosts) = (if tls { "rediss" } else { "redis" }, Vec::from_iter(hosts).join(","));
        let (username, password) = (encoded(login.username), encoded(login.password));
        format!("{scheme}{kind}://{username}:{password}@{hosts}/{service}/{database}{query}")
    }

    #[test]
    fn fuzzed_urls_name_a_host_and_print_back() {
        let samples = [
            "redis://a",
            "rediss://:p%2F@ss@redis.internal:6380/3",
            "redis+cluster://me:pass@10.0.0.1:7000, [::1]",
            "REDIS+sentinel://me:pass@a,b:7/main/1?sentinel_username=u&sentinel_password=p@ss",
        ];
        fuzz::round_trips(&samples, |text| text.parse().ok().map(spelt_out), String::clone);
    }
}
