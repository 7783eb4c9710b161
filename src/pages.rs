//! The folders of `web/`, embedded in the binary.

use rust_embed::Embed;
use tidewire_core::transport::CommonPages;

macro_rules! embed {
    ($($name:ident: $folder:literal),* $(,)?) => {$(
        #[derive(Embed)]
        #[folder = $folder]
        struct $name;
    )*};
}

embed! {
    Home: "web/home",
    Console: "web/console",
    Shared: "web/shared",
    Client: "web/client/src",
}

pub const COMMON: CommonPages =
    CommonPages { home: Home::get, console: Console::get, shared: Shared::get, client: Client::get };
