# Three nodes on one Redis, behind nginx on http://localhost:8787.
#
#   docker compose up --detach --wait
#   docker compose logs | grep TIDEWIRE_TOKEN    # the admin token, shown once, unless you set one
#
# All of these are optional, and come from the environment or from a .env file:
#
#   TIDEWIRE_ADMIN_TOKEN      the operator's token
#   TIDEWIRE_METRICS_TOKEN    a token that only reads metrics
#   TIDEWIRE_JWT_SECRET       turns channel tokens on; at least 32 bytes
#   TIDEWIRE_JWT_AUDIENCE     what a channel token's `aud` must name
#   TIDEWIRE_PUBLIC_URL       what guides and invites give out
#   TIDEWIRE_PROXY_LISTEN     where the proxy is published; it speaks plain HTTP
#   TIDEWIRE_TRUSTED_PROXY    your own proxies in front of that one, with commas; one on this host is 10.87.87.1
#   REDIS_MAXMEMORY           what Redis may hold before writes are refused; 1gb unless you set it

name: tidewire

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536

x-node: &node
  <<: *confined
  build: .
  environment:
    TIDEWIRE_REDIS: redis://redis:6379
    TIDEWIRE_TRUSTED_PROXY: 10.87.87.10${TIDEWIRE_TRUSTED_PROXY:+,}${TIDEWIRE_TRUSTED_PROXY:-}
    TIDEWIRE_ADMIN_TOKEN: ${TIDEWIRE_ADMIN_TOKEN:-}
    TIDEWIRE_METRICS_TOKEN: ${TIDEWIRE_METRICS_TOKEN:-}
    TIDEWIRE_JWT_SECRET: ${TIDEWIRE_JWT_SECRET:-}
    TIDEWIRE_JWT_AUDIENCE: ${TIDEWIRE_JWT_AUDIENCE:-}
    TIDEWIRE_PUBLIC_URL: ${TIDEWIRE_PUBLIC_URL:-http://localhost:8787}
  # A node on Redis keeps nothing here, and would otherwise leave an empty volume behind.
  tmpfs: [/var/lib/tidewire]
  depends_on:
    redis: { condition: service_healthy }
  # A node takes up to 10 s to stop.
  stop_grace_period: 15s

services:
  # It has no password: it is not published, and only the nodes share its network.
  redis:
    <<: *confined
    image: redis:7.2-alpine
    user: redis
    # Without a limit it would grow until the kernel killed it. With one, writes get a 503 and reads go on.
    command: >-
      redis-server --appendonly yes --appendfsync always --save ""
      --maxmemory ${REDIS_MAXMEMORY:-1gb} --maxmemory-policy noeviction
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      # While Redis loads its data it answers with an error, and redis-cli still exits 0.
      test: redis-cli ping | grep -q PONG
      interval: 2s
      start_period: 5m

  # Fixed addresses, the same as in deploy/nginx.conf, so that a recreated node is where nginx looks for it.
  node1:
    <<: *node
    networks: { store: {}, front: { ipv4_address: 10.87.87.11 } }
  node2:
    <<: *node
    networks: { store: {}, front: { ipv4_address: 10.87.87.12 } }
  node3:
    <<: *node
    networks: { store: {}, front: { ipv4_address: 10.87.87.13 } }

  proxy:
    <<: *confined
    image: nginx:1.30-alpine
    user: nginx
    ports: ["${TIDEWIRE_PROXY_LISTEN:-127.0.0.1:8787}:8787"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro,z"]
    # For its pid file and its temporary folders.
    tmpfs: ["/run:mode=1777", "/var/cache/nginx:mode=1777"]
    networks: { front: { ipv4_address: 10.87.87.10 } }
    depends_on:
      node1: { condition: service_healthy }
      node2: { condition: service_healthy }
      node3: { condition: service_healthy }

networks:
  front:
    ipam:
      # Any other container gets an address in the upper half, and so cannot take a stopped node's.
      config: [{ subnet: 10.87.87.0/24, ip_range: 10.87.87.128/25, gateway: 10.87.87.1 }]
  store:
    internal: true

volumes:
  redis:
