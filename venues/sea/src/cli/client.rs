//! Calls to the sea, which wraps every answer as `{"ok":true,"data":…}`.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tidewire_client::{Client, Error};

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
}

/// `route` is what follows `/api/v1/`.
pub trait SeaCalls {
    async fn sea_get<T: DeserializeOwned>(&mut self, route: &str) -> Result<T, Error>;

    /// It takes effect once.
    async fn sea_post<T: DeserializeOwned>(&mut self, route: &str, body: &impl Serialize)
    -> Result<T, Error>;
}

impl SeaCalls for Client {
    async fn sea_get<T: DeserializeOwned>(&mut self, route: &str) -> Result<T, Error> {
        self.get(&format!("/api/v1/{route}")).await.map(|Envelope { data }| data)
    }

    async fn sea_post<T: DeserializeOwned>(
        &mut self,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.post(&format!("/api/v1/{route}"), body).await.map(|Envelope { data }| data)
    }
}
