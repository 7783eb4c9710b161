//! Calls to the sea, which wraps every answer as `{"ok":true,"data":…}`.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Client, Error};

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
}

impl Client {
    /// Reads a route of the sea. `route` is what follows `/api/v1/`.
    pub async fn sea_get<T: DeserializeOwned>(&mut self, route: &str) -> Result<T, Error> {
        self.get(&format!("/api/v1/{route}")).await.map(|Envelope { data }| data)
    }

    /// Writes to a route of the sea, once.
    pub async fn sea_post<T: DeserializeOwned>(
        &mut self,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.post(&format!("/api/v1/{route}"), body).await.map(|Envelope { data }| data)
    }
}
