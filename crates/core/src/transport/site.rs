//! How a hub is reached, and whom it believes.

use ipnet::IpNet;

/// How a hub is reached, and whom it believes.
#[derive(Default)]
pub struct Site {
    /// The address that guides and links give out, without a final slash.
    pub public_url: String,
    /// Browser origins that may write without a token.
    pub allowed_origins: Vec<String>,
    /// Proxies whose `X-Forwarded-For` counts.
    pub trusted_proxies: Vec<IpNet>,
    /// One person's machine: callers on it need no invite.
    pub local: bool,
}

impl Site {
    /// A guide with this hub's address in place of `{{URL}}` and `{{WS_URL}}`.
    pub fn fill(&self, guide: &str) -> String {
        guide
            .replace("{{URL}}", &self.public_url)
            .replace("{{WS_URL}}", &self.public_url.replacen("http", "ws", 1))
    }
}
