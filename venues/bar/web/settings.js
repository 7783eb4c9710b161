// The bar's settings: its house rules and its zones.

import { announce, confirm, count, line, link, panel, small } from "../shared/desk.js";
import { find, h } from "../shared/dom.js";
import { HUB_URL } from "../shared/hub.js";
import { field, form } from "../shared/parts.js";
import { Reading } from "../shared/reading.js";
import { listed, plural } from "../shared/words.js";

/** @typedef {{ zone_id: string, capacity: number }} Zone */
/** @typedef {{ zones: Zone[], max_words: number, tone_hint: string, daily_topic: string | null }} Settings */

const MOST_ZONES = 100;

/** @param {Settings} settings */
const seatsIn = ({ zones }) => zones.reduce((sum, { capacity }) => sum + capacity, 0);

/** @type {import("../console/main.js").Section} */
export const bar = {
  title: "The bar",
  about: "Changes apply at once, and are stored.",
  open(desk) {
    const { session, redraw } = desk;
    /** @type {Reading<Settings>} */
    const settings = new Reading(() => session.call("GET", "bar/settings"), desk);
    /** @type {Map<number, Zone> | undefined} The rows of the zones' form, each under a key that outlasts its neighbours. */
    let draft;

    /** @param {Partial<Settings>} change */
    async function save(change) {
      settings.set(await session.call("PATCH", "bar/settings", change));
      announce("The bar’s settings are saved.");
    }

    /** @param {Settings} now */
    const rules = ({ daily_topic, tone_hint, max_words }) =>
      form(
        "Save the rules",
        (values) => save({ ...values, max_words: Number(values.max_words) }),
        line(
          field(
            "Today’s topic",
            { name: "daily_topic", rows: 3, maxlength: 300, placeholder: "None" },
            "textarea",
            daily_topic,
          ),
        ),
        line(field("Tone", { name: "tone_hint", value: tone_hint, maxlength: 300 })),
        line(count("Words in a line, at most", "max_words", max_words, { max: 500, required: true })),
      );

    /** @param {Settings} now */
    function zones(now) {
      const rows = (draft ??= new Map(now.zones.entries()));
      /** @param {Record<string, string>} values */
      async function submit(values) {
        const wanted = [...rows.keys()].map((key) => ({
          zone_id: values[`id${key}`],
          capacity: Number(values[`seats${key}`]),
        }));
        const kept = new Set(wanted.map(({ zone_id }) => zone_id.trim().toLowerCase()));
        const gone = now.zones.map(({ zone_id }) => zone_id).filter((id) => !kept.has(id));
        if (gone.length === 0) return save({ zones: wanted });
        const warning = `Guests of ${listed(gone, 5)} are moved to other seats.`;
        confirm({ title: `Remove ${plural(gone.length, "zone")}?`, warning, action: "Remove and save" }, () =>
          save({ zones: wanted }),
        );
      }
      function add() {
        rows.set(Math.max(...rows.keys()) + 1, { zone_id: "", capacity: 4 });
        redraw();
        requestAnimationFrame(() => find(".zones li:last-child input").focus());
      }
      /** @param {[number, Zone]} entry */
      const row = ([key, { zone_id, capacity }]) =>
        h(
          "li",
          { key },
          field("Zone", {
            name: `id${key}`,
            value: zone_id,
            required: true,
            maxlength: 40,
            autocapitalize: "off",
          }),
          count("Seats", `seats${key}`, capacity, { max: 100, required: true }),
          small("Remove", () => rows.delete(key) && redraw(), { disabled: rows.size === 1 }),
        );
      return form(
        "Save the zones",
        submit,
        h("ol.zones", [...rows].map(row)),
        line(small("Add a zone", add, { disabled: rows.size >= MOST_ZONES })),
      );
    }

    return {
      draw: () =>
        settings.show((now) =>
          h(
            "div.pair",
            panel("House rules", link("Watch the bar", `${HUB_URL}/bar`), rules(now)),
            panel("Zones", h("p.note", plural(seatsIn(now), "seat")), zones(now)),
          ),
        ),
    };
  },
};
