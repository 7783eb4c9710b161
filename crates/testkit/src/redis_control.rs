//! Asking a test's Redis what it knows, and making it fail.

use std::{fs, time::Duration};

use futures::future::join_all;
use redis::{AsyncConnectionConfig, FromRedisValue, InfoDict, RedisResult, aio::MultiplexedConnection};

use super::{RedisServer, soon};

impl RedisServer {
    /// A new connection, which no fault has touched.
    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let patient = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let client = redis::Client::open(self.url())?;
        soon(client.get_multiplexed_async_connection_with_config(&patient)).await
    }

    pub async fn try_ask<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let mut connection = self.connect().await?;
        soon(redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection)).await
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_ask(words).await.unwrap_or_else(|error| panic!("{:.200}: {error}", words.join(" ")))
    }

    pub async fn run(&self, words: &[&str]) {
        self.ask(words).await
    }

    /// Whether `INFO` has this text, such as `role:master`.
    pub async fn reports(&self, text: &str) -> bool {
        self.ask::<String>(&["INFO"]).await.contains(text)
    }

    /// The value of one line of `INFO`, or nothing if there is no such line yet.
    pub async fn statistic(&self, name: &str) -> String {
        self.ask::<InfoDict>(&["INFO", "ALL"]).await.get(name).unwrap_or_default()
    }

    /// The sharded channels of a space that anyone listens to, whatever the hub calls them.
    pub async fn channels(&self, space: &str) -> Vec<String> {
        self.ask(&["PUBSUB", "SHARDCHANNELS", &format!("*{{{space}}}*")]).await
    }

    /// How many nodes listen for hints about a space.
    pub async fn listeners(&self, space: &str) -> usize {
        let mut count = 0;
        for channel in self.channels(space).await {
            count += self.ask::<(String, usize)>(&["PUBSUB", "SHARDNUMSUB", &channel]).await.1;
        }
        count
    }

    pub async fn listeners_on(servers: &[&Self], space: &str) -> usize {
        join_all(servers.iter().map(|server| server.listeners(space))).await.into_iter().sum()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    /// `kill -9`.
    pub fn crash(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Starts again after a crash, on the same files and port, and without the flags of its first start.
    pub async fn resume(&mut self) {
        // Another test's connection may have borrowed the port in between.
        let relaunch = async {
            loop {
                match Self::launch(self.port, &self.directory, &[]) {
                    Some(process) => return process,
                    None => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            }
        };
        self.process = soon(relaunch).await;
    }
}
