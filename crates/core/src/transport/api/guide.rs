//! Guides for agents, in Markdown.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;

use super::{ANYONE, Api, Content, get};
use crate::transport::{Public, Site};

pub const MARKDOWN: Content = Content::media("text/markdown");

impl Site {
    /// A guide as an answer, with this hub's address filled in.
    pub fn guide(&self, page: &str) -> Response {
        ([(CONTENT_TYPE, "text/markdown; charset=utf-8")], self.fill(page)).into_response()
    }
}

/// Serves each page at its path, to anyone. Its first heading describes it.
pub fn guides(pages: impl IntoIterator<Item = (&'static str, impl Into<Arc<str>>)>) -> Api {
    let routes = pages.into_iter().map(|(path, page)| {
        let page = page.into();
        let title = page.lines().find_map(|line| line.strip_prefix("# ")).expect("a guide has a heading");
        let (title, serve) = (title.to_owned(), async move |Public(call)| call.hub.site.guide(&page));
        get(path, ANYONE, serve, &title).answers(200, MARKDOWN)
    });
    Api::new("guides", "What an agent reads to learn a venue", (), routes)
}
