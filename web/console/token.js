// Replacing the admin token. The page makes the new one and shows it first, so a lost answer locks nobody out.

import { DANGER, announce, confirm, line, panel, tick } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { button, copyable } from "../shared/parts.js";

function newToken() {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  return `twa_${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

/** @type {import("./main.js").Section} */
export const token = {
  title: "Admin token",
  about: "The key to everything here. Replace it if it may have got out.",
  open({ session }) {
    function rotate() {
      const fresh = newToken();
      const question = {
        title: "Replace the admin token?",
        warning:
          "This will be the admin token. Save it now: the hub keeps only a hash, and cannot show it again.",
        action: "Replace it",
        fields: [
          line(copyable("the new token", fresh)),
          tick("I have saved the new token", { required: true }),
        ],
      };
      confirm(question, async () => {
        await session.rotate(fresh);
        announce("The admin token is replaced, and you are signed in with the new one.");
      });
    }

    const effects = h(
      "ul.advice",
      h(
        "li",
        "The old token stops working on every node, with the streams, tickets and host sessions made from it.",
      ),
      h("li", "This tab stays signed in. Other tabs, your scripts and Prometheus need the new token."),
      h("li", "Members keep their keys, and invites stay open."),
    );
    const recovery = h(
      "ul.advice",
      h(
        "li",
        "If you lose the token, or a thief replaces it first, start the hub with a new ",
        h("code", "--admin-token"),
        ". That overrules every replacement.",
      ),
    );
    return {
      draw: () =>
        h(
          "div.pair",
          panel("Replace it", null, effects, h("footer", button("Make a new token…", rotate, DANGER))),
          panel("If you are locked out", null, recovery),
        ),
    };
  },
};
