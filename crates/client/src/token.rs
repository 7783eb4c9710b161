//! Where tokens come from: one that was given, or a function that is asked whenever the last is refused.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use http::HeaderValue;
use tokio::time::timeout;

use super::Error;

const PATIENCE: Duration = Duration::from_secs(30);

/// Why a token function gives no token.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NoToken {
    /// There will be none until the user signs in again. What needed the token ends with [`Error::NoToken`].
    #[error("the user is signed out")]
    SignedOut,
    /// There may be one later, so the function is asked again after a wait. The text must hold no secret.
    #[error("cannot get a token: {0}")]
    Unavailable(String),
}

/// The `Authorization` header, which a stranger lacks.
#[derive(Clone, PartialEq)]
pub struct Token(pub Option<HeaderValue>);

impl Token {
    pub fn new(text: Option<&str>) -> Result<Self, Error> {
        let bearer = |text: &str| match HeaderValue::try_from(format!("Bearer {text}")) {
            Ok(header) if text.is_ascii() => Ok(header),
            _ => Err(Error::MalformedToken),
        };
        text.map(bearer).transpose().map(Self)
    }
}

/// The tokens of a client, and of all that was made from it.
#[derive(Clone)]
pub enum Tokens {
    Fixed(Token),
    Renewable(Arc<TokenFunction>),
}

/// All who need a token wait for the same answer, and one who gives up does not cancel it: the function may have
/// spent a refresh token by then.
type Answer = Shared<BoxFuture<'static, Result<Token, NoToken>>>;

pub struct TokenFunction {
    ask: Box<dyn Fn() -> Answer + Send + Sync>,
    latest: Mutex<Option<Answer>>,
}

impl Tokens {
    pub fn from_function<F>(function: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, NoToken>> + Send + 'static,
    {
        let ask = Box::new(move || checked(function()).boxed().shared());
        Self::Renewable(Arc::new(TokenFunction { ask, latest: Mutex::default() }))
    }

    pub async fn current(&self) -> Result<Token, NoToken> {
        match self {
            Self::Fixed(token) => Ok(token.clone()),
            Self::Renewable(function) => function.answer().await,
        }
    }
}

impl TokenFunction {
    /// Has the next token asked for, unless someone else who was refused has seen to that.
    pub fn discard(&self, refused: &Token) {
        self.latest().take_if(|answer| matches!(answer.peek(), Some(Ok(token)) if token == refused));
    }

    fn answer(&self) -> Answer {
        let mut latest = self.latest();
        latest.take_if(|answer| matches!(answer.peek(), Some(Err(_))));
        latest.get_or_insert_with(&self.ask).clone()
    }

    fn latest(&self) -> MutexGuard<'_, Option<Answer>> {
        self.latest.lock().expect("the token function has panicked")
    }
}

async fn checked(answer: impl Future<Output = Result<String, NoToken>>) -> Result<Token, NoToken> {
    let late = |_| NoToken::Unavailable(format!("no answer within {PATIENCE:?}"));
    let text = timeout(PATIENCE, answer).await.map_err(late)??;
    Token::new(Some(text.trim())).map_err(|error| NoToken::Unavailable(error.to_string()))
}
