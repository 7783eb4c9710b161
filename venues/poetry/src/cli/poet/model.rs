//! An OpenAI-compatible chat endpoint.
//!
//! No error quotes the key, the URL or what the endpoint said: each of the last two may hold the first.

use std::{env, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::{HeaderValue, StatusCode};
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use tidewire_cli::remote::given;
use url::Url;

const ROUTE: &str = "/chat/completions";
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub struct Model {
    http: reqwest::Client,
    url: Url,
    key: Option<String>,
    name: Option<String>,
    timeout: Duration,
}

/// These are no flags, since other users of a machine can see those.
fn variable(name: &str) -> Option<String> {
    given(env::var(name).ok().as_deref()).map(Into::into)
}

impl Model {
    pub(super) fn from_env(timeout: Duration) -> Result<Option<Self>> {
        let Some(url) = variable("LLM_API_URL") else { return Ok(None) };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.context("LLM_API_URL must start with http:// or https://")?;
        url.set_path(&format!("{}{ROUTE}", url.path().trim_end_matches('/').trim_end_matches(ROUTE)));
        let key = variable("LLM_API_KEY");
        ensure!(
            key.iter().all(|key| key.is_ascii() && HeaderValue::from_str(key).is_ok()),
            "LLM_API_KEY holds a character that no key has; copy it again"
        );
        let http =
            reqwest::Client::builder().redirect(Policy::none()).build().context("cannot set up HTTPS")?;
        Ok(Some(Self { http, url, key, name: variable("LLM_MODEL"), timeout }))
    }

    pub(super) async fn ask(&self, role: &str, task: &str) -> Result<String> {
        let mut body = json!({ "messages": [{ "role": "system", "content": role }, { "role": "user", "content": task }] });
        if let Some(name) = &self.name {
            body["model"] = name.as_str().into();
        }
        let answer = tokio::time::timeout(self.timeout, self.fetch(&body)).await;
        let answer = answer.map_err(|_| anyhow!("it did not answer within {:?}", self.timeout))??;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let text = answer["choices"][0]["message"]["content"]
            .as_str()
            .context("its answer is no chat completion")?;
        ensure!(!self.key.as_ref().is_some_and(|key| leaks(text, key)), "its answer holds the key");
        Ok(text.into())
    }

    async fn fetch(&self, body: &Value) -> Result<Vec<u8>> {
        let request =
            self.key.iter().fold(self.http.post(self.url.clone()), |request, key| request.bearer_auth(key));
        let mut response = request.json(body).send().await.map_err(reqwest::Error::without_url)?;
        match response.status() {
            status if status.is_success() => {}
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                bail!("it answered {status}; check LLM_API_KEY")
            }
            status @ (StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) => {
                bail!("it answered {status}; check LLM_API_URL and LLM_MODEL")
            }
            status => bail!("it answered {status}"),
        }
        let mut answer = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            answer.extend(chunk);
            ensure!(answer.len() <= MAX_ANSWER_BYTES, "its answer is over {MAX_ANSWER_BYTES} bytes");
        }
        Ok(answer)
    }
}

/// Local servers take a stand-in such as `x` or `none` for a key, and any poem may hold that.
fn leaks(text: &str, key: &str) -> bool {
    key.len() >= 8 && text.contains(key)
}
