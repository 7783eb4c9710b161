//! What the operator can do in every venue: moderate members, redact, revoke tokens, rotate the admin token, and
//! look after the store.

mod backup;
mod keyring;
pub mod members;
mod redact;
mod revocations;
mod spaces;

pub use self::{keyring::Keyring, redact::Eraser, revocations::RevocationList};
use super::api::{Api, Content, get, post};

const SECTION: &str = "moderation";
const ABOUT: &str = "Members, redaction, revocation and the admin token";

pub fn api() -> Api {
    let moderation = [
        post("/api/v1/ops/redactions", redact::redact, "Erase messages or files, and tell their followers")
            .refuses(404, "There is no such stream or event")
            .refuses(409, "An event holds no message or file"),
        post(
            "/api/v1/ops/admin-token",
            keyring::rotate,
            "Replace the admin token, and end all that was made from it",
        ),
    ];
    let store = [
        get("/api/v1/ops/spaces", spaces::list, "List the stored spaces by id, 200 at a time"),
        get(
            "/api/v1/ops/backup",
            backup::download,
            "Stream an archive of the whole store, with the hub's secrets\n\
             `tidewire restore` reads it. If the hub cannot finish, it cuts the connection.",
        )
        .answers(200, Content::media(backup::MEDIA_TYPE))
        .refuses(409, "This node is making another backup"),
    ];
    let store = Api::new("store", "What the store holds, and backups of it", backup::Lock::default(), store);
    Api::new(SECTION, ABOUT, (), moderation).merge(revocations::api()).merge(store)
}
