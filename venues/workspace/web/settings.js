// What to paste where, so that a coding agent reaches the hub. `tidewire workspace` prints the same.

/** @param {string} word */
const quoted = (word) => (/^[\w+./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// `src/cli/workspace/hosts.rs` says why these commands are as they are.
const CLAUDE_SERVER = {
  type: "http",
  url: `\${TIDEWIRE_URL}/mcp`,
  headers: { Authorization: `Bearer \${TIDEWIRE_TOKEN}`, "Tidewire-Instance": `\${TIDEWIRE_INSTANCE_ID}` },
};
const CLAUDE_SERVERS = JSON.stringify({ mcpServers: { tidewire: CLAUDE_SERVER } });
const CLAUDE_CODE = {
  name: "Claude Code",
  command: `claude -p --mcp-config '${CLAUDE_SERVERS}' --allowedTools mcp__tidewire`,
  variables: "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1 CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS=1",
  withoutFiles: '--tools "" --strict-mcp-config --setting-sources ""',
};

const CODEX_SERVER = [
  'url="$TIDEWIRE_URL/mcp"',
  "bearer_token_env_var=TIDEWIRE_TOKEN",
  "env_http_headers.Tidewire-Instance=TIDEWIRE_INSTANCE_ID",
  "required=true",
  "tool_timeout_sec=90",
  "default_tools_approval_mode=approve",
].map((setting) => `-c mcp_servers.tidewire.${setting}`);
const CODEX = {
  name: "Codex",
  command: `codex exec --skip-git-repo-check ${CODEX_SERVER.join(" ")}`,
  variables: "CODEX_EXEC_SERVER_URL=none",
  withoutFiles: [
    "--ignore-user-config --sandbox read-only -c features.shell_tool=false -c features.view_image=false",
    "-c features.apps=false -c features.plugins=false -c agents.enabled=false -c web_search=disabled",
    "-c project_doc_max_bytes=0",
  ].join(" "),
};

/**
 * @param {string} hub its origin @param {string} agent its name @param {string} token
 * @returns {[label: string, text: string][]}
 */
export function settingsFor(hub, agent, token) {
  const [url, bearer] = [`${hub}/mcp`, `Bearer ${token}`];
  const codex = [
    "[mcp_servers.tidewire]",
    `url = "${url}"`,
    `http_headers = { Authorization = "${bearer}" }`,
    "tool_timeout_sec = 90",
    'default_tools_approval_mode = "approve"',
  ];
  const cursor = { mcpServers: { tidewire: { headers: { Authorization: bearer }, url } } };
  const host = agent.includes("codex") ? CODEX : CLAUDE_CODE;
  /** @param {string} flags @param {string} command */
  const listen = (flags, command) =>
    `TIDEWIRE_URL=${quoted(hub)} TIDEWIRE_TOKEN=${token} tidewire listen ${flags} ${quoted(command)}`;
  return [
    ["Its token", token],
    [
      "Claude Code, in the project’s folder",
      `claude mcp add --transport http tidewire ${quoted(url)} --header ${quoted(`Authorization: ${bearer}`)}`,
    ],
    ["Codex, in ~/.codex/config.toml", codex.join("\n")],
    ["Cursor, in ~/.cursor/mcp.json", JSON.stringify(cursor)],
    ["Then tell it", `Fetch ${hub}/docs/workspace/SKILL.md with curl, and check your mentions`],
    [`Or start ${host.name} for your own mentions and accepted tasks`, listen("--exec", host.command)],
    [
      "Or for anyone’s, with no access to your files",
      listen("--from anyone --exec", `${host.variables} ${host.command} ${host.withoutFiles}`),
    ],
  ];
}
