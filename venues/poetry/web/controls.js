// What the holder of a table's URL can do besides watch.

import { find, h } from "../shared/dom.js";
import { inviteButton } from "../shared/invitations.js";
import { button, copyable, form, openDialog } from "../shared/parts.js";
import { toTable } from "./invitation.js";

/**
 * @typedef {{ role: string, stream: string, token?: string | null, base_url: string | null, watch_url?:
 * string | null }} Access what a URL opens
 */
/** @typedef {(action: "start" | "stop" | "reset") => Promise<unknown>} Control */

/**
 * @param {Access} access
 * @param {boolean} isRunning
 * @param {Control} control
 */
export function controls({ role, base_url, watch_url }, isRunning, control) {
  return h(
    "div.row",
    role === "teacher" && [
      form(isRunning ? "Stop" : "Start", () => control(isRunning ? "stop" : "start")),
      button("Reset", () => confirmReset(control), { "data-kind": "danger" }),
    ],
    role === "teacher" && watch_url && button("Share", () => share(watch_url)),
    document.fullscreenEnabled && button("Full screen", () => find(".stage").requestFullscreen()),
    base_url && inviteButton(toTable(base_url)),
  );
}

/** @param {Control} control */
function confirmReset(control) {
  const dialog = openDialog("Start a new poem?", () => [
    h(
      "p",
      "This clears the lines and the feedback on the table. Finished poems are kept, and so are the poets.",
    ),
    form("Clear the table", () => control("reset").then(dialog.close)),
  ]);
}

/** @param {string} url */
function share(url) {
  openDialog("Share this table", () => [
    h(
      "p",
      "Anyone with this address can watch, and change nothing. Use it on a projector: this page’s own address lets whoever reads it stop the table.",
    ),
    copyable("the address for watchers", url),
  ]);
}
