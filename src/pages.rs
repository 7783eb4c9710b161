//! The folders of `web/`, embedded in the binary.

use rust_embed::Embed;
use tidewire_core::web::Common;

macro_rules! embed {
    ($($name:ident: $folder:literal),* $(,)?) => {$(
        #[derive(Embed)]
        #[folder = $folder]
        pub struct $name;
    )*};
}

embed! {
    Home: "web/home",
    Console: "web/console",
    Shared: "web/shared",
    Client: "web/client/src",
    Bar: "web/bar",
    Aquarium: "web/aquarium",
    Workspace: "web/workspace",
    Poetry: "web/poetry",
}

pub const COMMON: Common =
    Common { home: Home::get, console: Console::get, shared: Shared::get, client: Client::get };
