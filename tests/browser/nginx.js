// A real nginx that serves a hub under a path, which it strips. It answers 404 to everything else.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

export const PREFIX = "/apps/hub";
export const LOGIN = { username: "ann", password: "sesame" };

/**
 * Starts one that ends with the test `t`, and returns the socket file that it listens on.
 *
 * `login` is `"always"` to ask every request for LOGIN by Basic auth, or `"unless bearer"`.
 */
export async function startNginx(t, hubUrl, { login }) {
  const folder = await mkdtemp(join(tmpdir(), "tidewire-nginx-"));
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const configuration = `
    daemon off; master_process off; pid nginx.pid; error_log stderr crit;
    events {}
    http {
      access_log off; ${temporary.join(" ")}
      map $http_authorization $realm {
        ${login === "unless bearer" ? '"~^Bearer " off;' : ""}
        default ${login ? "site" : "off"};
      }
      map $request_uri $hub_uri { "~^${PREFIX}/?(?<rest>.*)$" /$rest; }
      map $http_upgrade $hop { "" close; default upgrade; }
      server {
        listen unix:${folder}/socket;
        location / { return 404; }
        location ~ ^${PREFIX}(/|$) {
          auth_basic $realm; auth_basic_user_file ${folder}/users;
          proxy_pass ${hubUrl}$hub_uri;
          proxy_http_version 1.1;
          proxy_set_header Upgrade $http_upgrade;
          proxy_set_header Connection $hop;
        }
      }
    }`;
  await writeFile(join(folder, "nginx.conf"), configuration);
  await writeFile(join(folder, "users"), `${LOGIN.username}:{PLAIN}${LOGIN.password}\n`);

  // Debian installs it outside an ordinary user's path.
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const child = spawn("nginx", ["-e", "stderr", "-p", folder, "-c", "nginx.conf"], { env, stdio: "inherit" });
  const exited = once(child, "exit");
  t.after(async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  });
  // It writes this file once it listens.
  while (!existsSync(join(folder, "nginx.pid"))) {
    assert.equal(child.exitCode, null, "nginx did not start");
    await pause(20);
  }
  return join(folder, "socket");
}
