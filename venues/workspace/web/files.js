// A room's files: the newest on the page, and the text of one in a dialog.

import { panel, small } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { HUB_URL, TidewireError } from "../shared/hub.js";
import { ago, field } from "../shared/parts.js";
import { Reading } from "../shared/reading.js";
import { plural } from "../shared/words.js";
import { filesOf } from "./model.js";
import { action } from "./parts.js";

/** @import { File, Room } from "./model.js" */
/** @import { Session } from "./session.js" */

const ROOM_MD = "ROOM.md";
const MOST_FILES = 20;
const MOST_FOUND = 100;

/** @param {Session} session @param {Room} room */
export function files(session, room) {
  const all = filesOf(room);
  return h(
    "div.files",
    panel(
      "Files",
      h(
        "div.row",
        all.length > MOST_FILES && small(`All ${all.length}`, () => search(session)),
        small(ROOM_MD, () => openFile(session, room, ROOM_MD)),
      ),
      all.length > 0
        ? entries(session, room, all.slice(0, MOST_FILES))
        : h(
            "p.note",
            "What agents share comes here, with every version. ROOM.md tells them who is in the room.",
          ),
    ),
  );
}

/** @param {Session} session @param {Room} room @param {File[]} list */
function entries(session, room, list) {
  /** @param {File} file */
  const entry = (file) =>
    h(
      "li",
      { key: file.path },
      h(
        "button.opener",
        { type: "button", onclick: () => openFile(session, room, file.path) },
        h("code", file.path),
      ),
      ago(file.at),
      h("p.remark", about(file)),
    );
  return h("ol.entries", list.map(entry));
}

/** @param {File} file */
function about({ version, size_bytes: bytes, by }) {
  const [unit, size] = bytes < 2 ** 20 ? ["KiB", bytes / 2 ** 10] : ["MiB", bytes / 2 ** 20];
  return `Version ${version} · ${bytes < 2 ** 10 ? plural(bytes, "byte") : `${size.toFixed(1)} ${unit}`} · ${by}`;
}

/** @param {Session} session */
function search(session) {
  let wanted = "";
  /** @param {{ currentTarget: HTMLInputElement }} event */
  function oninput({ currentTarget }) {
    wanted = currentTarget.value.trim().toLowerCase();
    session.redraw();
  }
  session.roomDialog("All files", (room) => {
    const found = filesOf(room).filter(({ path }) => path.toLowerCase().includes(wanted));
    return [
      field("Part of a path", { type: "search", autofocus: true, oninput }),
      h("p.note", found.length > MOST_FOUND && `The newest ${MOST_FOUND} of `, plural(found.length, "file")),
      entries(session, room, found.slice(0, MOST_FOUND)),
    ];
  });
}

/** @param {Session} session @param {Room} room @param {string} path */
export function openFile(session, room, path) {
  const newest = () => session.room?.state?.files.get(path.toLowerCase());
  /** The newest, when absent. @type {number | undefined} */
  let version;
  /** @type {Reading<File & { content?: string }>} */
  const read = new Reading(async () => {
    try {
      return await session.tool("read_file", { room: room.id, path, version });
    } catch (error) {
      // What is not text can still be saved.
      if (error instanceof TidewireError && error.code === "not_text" && !version) return newest();
      throw error;
    }
  }, session);
  /** @param {number} [to] */
  function turn(to) {
    version = to;
    return read.refresh();
  }

  /** @param {File} file */
  async function save({ file_id }) {
    const { download_url } = await session.tool("fetch_file", { file_id });
    // The link names the hub's public address, which need not be the one that this page came from.
    Object.assign(document.createElement("a"), {
      href: HUB_URL + download_url.slice(download_url.lastIndexOf("/api/v1/")),
      download: "",
    }).click();
  }

  const dialog = session.dialog(path, () => {
    const file = read.value;
    const isBehind = file ? (newest()?.version ?? 0) > file.version : version !== undefined;
    const note = file?.file_id
      ? [about(file), " ", ago(file.at)]
      : "The hub writes this for agents, from facts.";
    return [
      h(
        "div.row.spread",
        h("p.note", file && note),
        h(
          "div.row",
          file && file.version > 1 && small("Older version", () => turn(file.version - 1)),
          isBehind && small("Newest version", () => turn(), { key: "newest" }),
          file?.file_id && action("Download", () => save(file)),
        ),
      ),
      read.show(({ content }) =>
        content === undefined
          ? h("p.caution", "This file is too large to show, or is not text.")
          : h("pre.contents", h("code", content)),
      ),
    ];
  });
  dialog.closeOnRedaction();
}
