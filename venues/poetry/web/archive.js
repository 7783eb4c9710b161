// The finished poems: the latest on the page, and all of them in a dialog, a few at a time.

import { h } from "../shared/dom.js";
import { ago, button, openDialog, waiting } from "../shared/parts.js";
import { listed } from "../shared/words.js";

/** @import { Poem } from "./model.js" */
/** @typedef {(before?: string) => Promise<{ poems: Poem[], next: string | null }>} Reader */

const MOST_LINES = 12;
const MOST_AUTHORS = 5;

/** @param {Poem[]} poems newest first @param {Reader} read */
export function archive(poems, read) {
  const hasMore = poems.length > 0 && poems[0].number > poems.length;
  return h(
    "section.shelf",
    h(
      "header.row",
      h("h2", "Past poems"),
      hasMore && button("Read them all", () => browse(read), { "data-size": "small" }),
    ),
    poems.length > 0
      ? h("ol.poems", poems.map(poem))
      : h("p.note", "Each finished poem is kept here. A reset loses none."),
  );
}

/** @param {Poem} finished */
function poem({ number, final, authors }) {
  return h(
    "li.poem",
    { key: number },
    h("p.byline", h("span.eyebrow", `No. ${number}`), ago(final.timestamp * 1000)),
    h("p.words", final.lines.slice(0, MOST_LINES).join("\n")),
    h("p.note", listed(authors, MOST_AUTHORS)),
  );
}

/** @param {Reader} read */
function browse(read) {
  /** @type {{ page?: Awaited<ReturnType<Reader>>, error?: Error }} */
  let shown = {};
  const dialog = openDialog("Past poems", () => {
    if (!shown.page) return waiting(shown.error);
    const { poems, next } = shown.page;
    return [
      h(
        "div.row",
        button(next ? "Older poems" : "Back to the newest", () => turn(next ?? undefined)),
      ),
      h("ol.poems", poems.map(poem)),
    ];
  });

  /** @param {string} [before] */
  async function turn(before) {
    shown = await read(before).then(
      (page) => ({ page }),
      (error) => ({ error }),
    );
    dialog.redraw();
  }
  dialog.closeOnRedaction();
  void turn();
}
