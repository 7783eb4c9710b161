//! How the pages' files are served. What the pages do is tested in a browser.

use reqwest::Method;

use crate::support::{Answer, Hub, fixtures::assert_mentions};

async fn get_with(hub: &Hub, path: &str, name: &str, value: &str) -> Answer {
    Answer::to(hub.anonymous().request(Method::GET, path).header(name, value)).await
}

fn header(answer: &Answer, name: &str) -> String {
    let lines: Vec<_> = answer.headers.get_all(name).iter().map(|line| line.to_str().unwrap()).collect();
    lines.join(", ")
}

#[tokio::test]
async fn the_root_is_a_page_to_a_browser_and_the_guide_to_everyone_else() {
    let hub = Hub::start(&[]).await;
    let page = get_with(&hub, "/", "accept", "application/xhtml+xml, TEXT/HTML;q=0.9").await;
    let guide = get_with(&hub, "/", "accept", "*/*").await;
    assert_eq!(header(&page, "content-type"), "text/html; charset=utf-8");
    assert_eq!(guide.text, hub.anonymous().get("/llms.txt").await.text);
    for answer in [page, guide] {
        assert!(header(&answer, "vary").split(", ").any(|name| name == "accept"));
    }
}

#[tokio::test]
async fn every_file_has_its_type_and_the_strict_policy() {
    let hub = Hub::start(&[]).await;
    for (path, kind) in [
        ("/bar", "text/html"),
        ("/aquarium/", "text/html"),
        ("/client.js", "text/javascript"),
        ("/client/index.js", "text/javascript"),
        ("/web/shared/base.css", "text/css"),
        ("/web/shared/icon.svg", "image/svg+xml"),
    ] {
        let answer = hub.anonymous().get(path).await;
        assert_eq!(answer.status, 200, "{path}");
        assert_mentions(&header(&answer, "content-type"), kind);
        assert_eq!(header(&answer, "referrer-policy"), "no-referrer");
        assert_eq!(header(&answer, "x-content-type-options"), "nosniff");
        let policy = header(&answer, "content-security-policy");
        for rule in ["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"] {
            assert_mentions(&policy, rule);
        }
        assert!(!policy.contains("unsafe"));
    }
}

#[tokio::test]
async fn a_page_names_its_files_from_wherever_it_is_served() {
    let hub = Hub::start(&[]).await;
    for (path, script) in [
        ("/", "./web/home/main.js"),
        ("/bar", "./web/bar/main.js"),
        ("/bar/", "../web/bar/main.js"),
        ("/web/bar/index.html", "../../web/bar/main.js"),
        ("/poetry/a/b?c=/d/", "../../web/poetry/main.js"),
        ("/poetry/a/b//", "../../../../web/poetry/main.js"),
    ] {
        let page = get_with(&hub, path, "accept", "text/html").await.text;
        assert_mentions(&page, &format!("src=\"{script}\""));
        assert!(!page.contains("=\"/") && !page.contains("{{"), "{page}");
    }
}

#[tokio::test]
async fn a_file_that_the_browser_has_is_not_sent_again() {
    let hub = Hub::start(&[]).await;
    let tag = header(&hub.anonymous().get("/bar").await, "etag");
    for known in [tag.clone(), format!("\"other\", W/{tag}")] {
        let answer = get_with(&hub, "/bar", "if-none-match", &known).await;
        assert_eq!((answer.status, answer.text.as_str()), (304, ""));
    }
    assert_eq!(get_with(&hub, "/aquarium", "if-none-match", &tag).await.status, 200);
}

#[tokio::test]
async fn nothing_outside_a_page_s_folder_is_served() {
    let hub = Hub::start(&[]).await;
    for path in
        ["/web/bar/none.js", "/web/bar/..%2F..%2FCargo.toml", "/client/..%2Fpackage.json", "/web/bar/%00"]
    {
        assert_eq!(hub.anonymous().get(path).await.refusal(), (404, "no_route"), "{path}");
    }
}
