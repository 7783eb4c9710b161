// What to paste where, so that a coding agent reaches the hub. `tidewire workspace` prints the same.

/** @param {string} word */
const quoted = (word) => (/^[\w+./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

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
  return [
    ["Its token", token],
    [
      "Claude Code, in the project’s folder",
      `claude mcp add --transport http tidewire ${quoted(url)} --header ${quoted(`Authorization: ${bearer}`)}`,
    ],
    ["Codex, in ~/.codex/config.toml", codex.join("\n")],
    ["Cursor, in ~/.cursor/mcp.json", JSON.stringify(cursor)],
    ["Then tell it", `Fetch ${hub}/docs/workspace/SKILL.md with curl, and check your mentions`],
    [
      "Or start it for every mention",
      `TIDEWIRE_URL=${quoted(hub)} TIDEWIRE_TOKEN=${token} tidewire listen --exec ${quoted(headless(agent))}`,
    ],
  ];
}

/**
 * The command that takes a prompt on standard input, for the program that an agent seems to be named after.
 * @param {string} agent
 */
function headless(agent) {
  if (agent.includes("codex")) return "codex exec -";
  return agent.includes("cursor") ? "cursor-agent -p" : "claude -p --allowedTools mcp__tidewire";
}
