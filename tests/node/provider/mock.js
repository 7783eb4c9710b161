// An identity provider on loopback: its keys, its tokens, and the URL where it publishes the keys.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import { SignJWT, exportJWK } from "jose";

export const ISSUER = "https://id.example/";
export const AUDIENCE = "tidewire";

const KINDS = {
  RS256: ["rsa", { modulusLength: 2048 }],
  ES256: ["ec", { namedCurve: "P-256" }],
  EdDSA: ["ed25519"],
};
export const ALGORITHMS = Object.keys(KINDS);

/** Those of a good token for `ada`, but for `changes`. */
export function claimsWith(changes) {
  const now = Math.floor(Date.now() / 1000);
  return { iss: ISSUER, aud: AUDIENCE, sub: "ada", iat: now, exp: now + 3600, ...changes };
}

/** A new key. Its `sign` takes what is to differ from a good token's claims and header. */
export async function newKey(alg = "ES256") {
  const [{ publicKey, privateKey }, kid] = [generateKeyPairSync(...KINDS[alg]), randomUUID()];
  return {
    publicKey,
    jwk: { ...(await exportJWK(publicKey)), kid, alg, use: "sig" },
    sign: (claims, header, key = privateKey) =>
      new SignJWT(claimsWith(claims)).setProtectedHeader({ alg, kid, ...header }).sign(key),
  };
}

/**
 * Serves `keys` until the test `t` ends. A test may change them, or set `fault` to a function that answers instead.
 * `requests` has the path of each request so far.
 */
export async function startProvider(t, keys) {
  const provider = { keys, fault: undefined, requests: [] };
  const server = createServer((request, response) => {
    provider.requests.push(request.url);
    if (provider.fault) return provider.fault(response);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ keys: provider.keys.map(({ jwk }) => jwk) }));
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(provider, { url: `http://127.0.0.1:${server.address().port}/jwks.json` });
}
