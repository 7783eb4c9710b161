// The room is one channel. A message is an entry with a text and a status, and "is typing" is an entry with a lease.

import { Tidewire } from "tidewire-client";

const ROOM = "chat/lobby";
/** @type {Record<string, string>} */
const ENDINGS = {
  cancelled: "Stopped.",
  failed: "This answer failed. The backend's log says why.",
  abandoned: "Abandoned: the backend went away in mid-answer.",
};

/** @type {(selector: string, scope?: ParentNode) => HTMLElement} */
const $ = (selector, scope = document) => /** @type {HTMLElement} */ (scope.querySelector(selector));
const input = /** @type {HTMLInputElement} */ ($("input"));
const template = /** @type {HTMLTemplateElement} */ ($("template"));

let me = "";
const hub = new Tidewire(undefined, {
  async token() {
    const response = await fetch("/token", { method: "POST" });
    if (!response.ok) throw new Error("The backend gave no token.");
    const token = await response.text();
    me = JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub;
    return token;
  },
});
const room = hub.watch(ROOM, { presence: {} });
room.subscribe(draw);
hub.onStatus(draw);

/** Stores events, all or none. @param {...object} events */
const publish = (...events) => hub.call("POST", `/api/v1/channels/${encodeURIComponent(ROOM)}/events`, events);
/** @param {Error} error */
const report = (error) => ($("#problem").textContent = error.message);

/** Each message keeps its element, and with it the focus and the selection. @type {Map<string, HTMLElement>} */
const rows = new Map();

/** @param {string} key */
function addRow(key) {
  const row = /** @type {HTMLElement} */ ($("li", template.content).cloneNode(true));
  $("button", row).addEventListener("click", () => publish({ key, op: "end", status: "cancelled" }).catch(report));
  rows.set(key, row);
  return $("#messages").appendChild(row);
}

/** All text goes in this way, so none is ever parsed as HTML. @type {(element: Element, text: string) => Element} */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
  return element;
}

function draw() {
  const { entries, presence, ready, error } = room.getSnapshot();
  const typists = new Set();
  for (const [key, row] of rows) if (!entries.get(key)?.status && rows.delete(key)) row.remove();
  // `by` is the hub's word, taken from the writer's token. Nothing that a user sends can change it.
  for (const [key, { by = "", text = "", status }] of entries) {
    if (status) {
      const row = rows.get(key) ?? addRow(key);
      Object.assign(row.dataset, { by, status, mine: by === me });
      write($("b", row), by);
      write($("p", row), text);
      write($("small", row), ENDINGS[status] ?? "");
    } else if (by !== me) typists.add(by);
  }
  const names = [...presence.keys()].toSorted();
  $("#online").replaceChildren(...names.map((name) => write(document.createElement("li"), name)));
  write($("#typing"), [...typists].map((name) => `${name} is typing…`).join(" "));
  write($("#problem"), error?.message ?? (hub.status.state === "reconnecting" ? "Reconnecting…" : ""));
  write($("#me"), me);
  $("form button").toggleAttribute("disabled", !ready);
}

const typing = { key: crypto.randomUUID(), renewAt: 0 };
input.addEventListener("input", () => {
  if (Date.now() < typing.renewAt) return;
  typing.renewAt = Date.now() + 1000;
  publish({ key: typing.key, data: "typing", lease_seconds: 3 }).catch(report);
});

$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [key, text] = [crypto.randomUUID(), input.value.trim()];
  if (!text) return;
  input.value = "";
  try {
    await publish({ key, op: "append", data: text }, { key, op: "end" }, { key: typing.key, op: "remove" });
  } catch (error) {
    input.value ||= text;
    report(/** @type {Error} */ (error));
  }
});
