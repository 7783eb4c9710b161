FROM rust:1-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --package tidewire --bin tidewire \
    && cp target/release/tidewire /tidewire

FROM debian:bookworm-slim
# For TLS to Redis, and for the client commands.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tidewire /usr/local/bin/
RUN install -d -o 10001 -g 10001 /var/lib/tidewire
USER 10001:10001
# Without TIDEWIRE_REDIS the embedded store is kept here.
VOLUME /var/lib/tidewire
WORKDIR /var/lib/tidewire
# A redaction rebuilds the store in a temporary file, which needs as much room as the store.
ENV TIDEWIRE_LISTEN=0.0.0.0:8787
EXPOSE 8787
# It finds the hub's port by itself, so it holds with TLS and with any flags or config file.
HEALTHCHECK --interval=5s --timeout=6s --start-period=10s CMD ["tidewire", "health", "--pid", "1"]
ENTRYPOINT ["tidewire"]
CMD ["serve"]
