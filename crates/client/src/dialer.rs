//! Opens the sockets of one call or one follower, and decides when a refusal calls for another token.

use super::{
    Address, Code, Fault,
    socket::Socket,
    token::{Token, Tokens},
};

pub struct Dialer {
    address: Address,
    tokens: Tokens,
    /// It is kept until it is refused, so that the hub takes all attempts for one caller's.
    token: Option<Token>,
    /// Whether the token replaces a refused one, and has yet to work.
    is_on_trial: bool,
}

impl Dialer {
    pub fn new(address: Address, tokens: Tokens) -> Self {
        Self { address, tokens, token: None, is_on_trial: false }
    }

    /// A socket that is signed in and has been greeted: `spare`, if that will do.
    pub async fn dial(&mut self, spare: Option<Socket>) -> Result<Socket, Fault> {
        let token = match &self.token {
            Some(token) => token,
            None => self.token.insert(self.tokens.current().await?),
        };
        if let Some(mut socket) = spare
            && socket.token == *token
            && socket.is_fresh()
        {
            return Ok(socket);
        }
        Socket::open(&self.address, token).await
    }

    /// `Ok` says to try again at once, with another token. Otherwise the fault is the caller's to deal with.
    pub fn renew_after(&mut self, fault: Fault) -> Result<(), Fault> {
        let (Tokens::Renewable(function), Fault::Final(refusal)) = (&self.tokens, &fault) else {
            return Err(fault);
        };
        // A new token that is refused too settles the matter, but it may have expired while the hub was away.
        let is_settled = self.is_on_trial && refusal.code() != Some(Code::TokenExpired);
        if is_settled || !refusal.is_about_token() {
            return Err(fault);
        }
        if let Some(refused) = self.token.take() {
            function.discard(&refused);
        }
        if self.is_on_trial {
            return Err(Fault::busy(refusal, None));
        }
        self.is_on_trial = true;
        Ok(())
    }

    /// Notes that the token has worked, so that a later refusal is a new matter.
    pub fn accepted(&mut self) {
        self.is_on_trial = false;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::Error;

    /// Its function gives the tokens `0`, `1` and so on.
    fn counting() -> Tokens {
        let asked = AtomicU32::new(0);
        Tokens::from_function(move || {
            std::future::ready(Ok(asked.fetch_add(1, Ordering::Relaxed).to_string()))
        })
    }

    async fn holding(tokens: &Tokens) -> Dialer {
        let token = tokens.current().await.ok();
        Dialer { token, ..Dialer::new("hub".parse().unwrap(), tokens.clone()) }
    }

    fn refusal(code: &str) -> Fault {
        Error::refused(code, "no").into()
    }

    #[tokio::test]
    async fn all_who_were_refused_one_token_share_the_next() {
        let tokens = counting();
        for mut dialer in [holding(&tokens).await, holding(&tokens).await] {
            assert!(dialer.renew_after(refusal("token_expired")).is_ok());
            assert_eq!(tokens.current().await.unwrap().0.unwrap(), "Bearer 1");
        }
    }

    #[tokio::test]
    async fn a_second_refusal_is_final_unless_it_is_an_expiry_or_the_token_has_worked() {
        let mut dialer = holding(&counting()).await;
        assert!(dialer.renew_after(refusal("entry_ended")).is_err());
        assert!(dialer.renew_after(refusal("forbidden")).is_ok());
        assert!(matches!(dialer.renew_after(refusal("forbidden")), Err(Fault::Final(_))));
        assert!(matches!(dialer.renew_after(refusal("token_expired")), Err(Fault::Busy { .. })));
        dialer.accepted();
        assert!(dialer.renew_after(refusal("forbidden")).is_ok());
    }
}
