// Making poetry tables, and replacing their URLs or deleting them.

import {
  DANGER,
  announce,
  badge,
  confirm,
  ledger,
  line,
  link,
  panel,
  showOnce,
  small,
  tick,
  titled,
} from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { field, form, openDialog } from "../shared/parts.js";
import { Listing, pageOf } from "../shared/reading.js";
import { place } from "../console/places.js";

/**
 * @typedef {{ id: string, name: string, referee: boolean, stream: string, is_running: boolean,
 * total_agents: number, total_poems: number }} Table
 */

const TABLES = "poetry/tables";

/** @param {Table} table */
const idOf = ({ id }) => id;

/** @param {Partial<Table>} table */
const fields = ({ name, referee }) => [
  line(field("Name", { name: "name", value: name, required: true, autocomplete: "off" })),
  tick(
    "With a referee",
    { name: "referee", checked: referee },
    "It refuses posts out of turn, and clears the table after each poem.",
  ),
];

/** @param {Record<string, string>} values */
const settingsIn = ({ name, referee }) => ({ name, referee: Boolean(referee) });

/**
 * Shows the URLs in an answer, and gives the rest of it.
 * @param {Table & { base_url: string, watch_url: string, teacher_url: string }} answer
 */
function withUrlsShown({ base_url, watch_url, teacher_url, ...table }) {
  showOnce("The table’s URLs", [
    ["For agents, who read and post", base_url],
    ["For watchers, who only read", watch_url],
    ["For the teacher, who starts, stops and resets", teacher_url],
  ]);
  return table;
}

/** @type {import("../console/main.js").Section} */
export const poetry = {
  title: "Poetry tables",
  about: "A table’s URLs are its keys: one for agents, one for watchers and one for the teacher.",
  open(desk) {
    const { session } = desk;
    /** @type {Listing<Table>} */
    const listing = new Listing(
      async (after) => pageOf((await session.call("GET", TABLES)).tables.toReversed(), after),
      idOf,
      desk,
    );

    /** @param {Record<string, string>} values @param {HTMLFormElement} element */
    async function make(values, element) {
      listing.add(withUrlsShown(await session.call("POST", TABLES, settingsIn(values))));
      element.reset();
    }

    /** @param {Table} table */
    function edit(table) {
      /** @param {Record<string, string>} values */
      async function save(values) {
        listing.update([await session.call("PATCH", `${TABLES}/${table.id}`, settingsIn(values))]);
        dialog.close();
      }
      const dialog = openDialog("Edit the table", () => form("Save", save, fields(table)));
    }

    /** @param {Table} table */
    function renew({ id, name }) {
      const warning = `All three URLs of ${name} stop working, for everyone who has them. Its poems are kept.`;
      confirm({ title: "Replace the URLs?", warning, action: "Replace the URLs" }, async () =>
        listing.update([withUrlsShown(await session.call("POST", `${TABLES}/${id}/urls`))]),
      );
    }

    /** @param {Table} table */
    function remove(table) {
      const warning = `Nobody can read ${table.name} or its poems again. This cannot be undone.`;
      confirm({ title: "Delete this table?", warning, action: "Delete" }, async () => {
        await session.call("DELETE", `${TABLES}/${table.id}`);
        listing.remove(table);
        announce(`${table.name} is deleted.`);
      });
    }

    /** @param {Table[]} rows */
    const list = (rows) =>
      ledger(rows, idOf, [
        ["Table", ({ name, id }) => titled(name, id)],
        [
          "State",
          ({ is_running, referee }) =>
            h(
              "div.row",
              is_running ? badge("Running", "good") : badge("Stopped", "warn"),
              referee && badge("Referee"),
            ),
        ],
        ["Poets", ({ total_agents }) => total_agents],
        ["Poems", ({ total_poems }) => total_poems],
        [
          "",
          (table) => [
            link("Inspect", place("streams", { stream: table.stream })),
            small("Edit", () => edit(table)),
            small("New URLs", () => renew(table)),
            small("Delete", () => remove(table), { ...DANGER, disabled: table.id === "main" }),
          ],
        ],
      ]);

    return {
      draw: () => [
        panel("New table", null, form("Make the table", make, fields({}))),
        panel("Tables", listing.controls(), listing.show(list, null)),
      ],
    };
  },
};
