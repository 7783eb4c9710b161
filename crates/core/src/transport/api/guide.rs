//! Guides for agents, in Markdown.

use std::{future::ready, sync::Arc};

use super::{Anyone, Api, Markdown, get};
use crate::transport::Call;

/// Serves each page at its path, to anyone, with the hub's address [filled in](crate::transport::Site::fill). Its
/// first heading describes it.
pub fn guides(pages: impl IntoIterator<Item = (&'static str, impl Into<Arc<str>>)>) -> Api {
    let routes = pages.into_iter().map(|(path, page)| {
        let page = page.into();
        let title =
            page.lines().find_map(|line| line.strip_prefix("# ")).expect("a guide has a heading").to_owned();
        get(path, move |_: Anyone, call: Call| ready(Ok(Markdown(call.hub.site.fill(&page)))), &title)
    });
    Api::new("guides", "What an agent reads to learn a venue", (), routes)
}
