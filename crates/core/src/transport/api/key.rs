//! Who may call a route.

use std::sync::Arc;

use crate::{access::Credential, refusal::Refusal, transport::Call};

/// A kind of bearer token.
#[derive(Clone, Copy)]
pub struct Key {
    /// Its name among the security schemes, in `snake_case`.
    pub name: &'static str,
    /// Who holds one, and where they got it.
    pub about: &'static str,
    /// Refuses a caller that plainly has none, before the body is read. A rule may still refuse the others.
    pub check: fn(&Call) -> Result<(), Refusal>,
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// No token at all.
pub const ANYONE: Key = Key { name: "anyone", about: "", check: |_| Ok(()) };
pub const ANY_TOKEN: Key = Key {
    name: "any_token",
    about: "Any token or key that this hub knows",
    check: |call| match call.who() {
        anyone @ Credential::Anonymous => Err(anyone.lacks("a token")),
        _ => Ok(()),
    },
};
pub const ADMIN: Key =
    Key { name: "admin", about: "The hub's admin token", check: |call| call.who().require_admin() };

/// One key stands wherever a list of alternatives does.
impl From<Key> for Vec<Key> {
    fn from(key: Key) -> Self {
        vec![key]
    }
}

/// The keys of a route that takes a body. Any one of them opens it.
#[derive(Clone)]
pub struct Keys(pub(super) Arc<[Key]>);

impl Keys {
    pub fn check(&self, call: &Call) -> Result<(), Refusal> {
        if self.0.contains(&ADMIN) && matches!(call.who(), Credential::Admin) {
            return Ok(());
        }
        // Where another key would do, the refusal names that one and not the admin's.
        let verdicts = self.0.iter().filter(|&&key| key != ADMIN).map(|key| (key.check)(call));
        verdicts
            .reduce(|first, next| first.or_else(|refusal| next.or(Err(refusal))))
            .unwrap_or_else(|| (ADMIN.check)(call))
    }
}
