//! What the operator can do in every venue: moderate members, redact, and rotate the admin token.

mod keyring;
pub mod members;
mod redact;

pub use self::{keyring::Keyring, redact::Eraser};
use super::api::{ADMIN, Api, post};

const SECTION: &str = "moderation";
const ABOUT: &str = "Members, redaction and the admin token";

pub fn api() -> Api {
    let routes = [
        post(
            "/api/v1/ops/redactions",
            ADMIN,
            redact::redact,
            "Erase messages or files, and tell their followers",
        )
        .takes::<redact::Request>()
        .gives::<redact::Redacted>()
        .refuses(404, "There is no such stream or event")
        .refuses(409, "An event holds no message or file")
        .stores_nothing(),
        post(
            "/api/v1/ops/admin-token",
            ADMIN,
            keyring::rotate,
            "Replace the admin token, and end all that was made from it",
        )
        .takes::<keyring::Rotation>()
        .gives::<keyring::NewToken>(),
    ];
    Api::new(SECTION, ABOUT, (), routes)
}
