import { find, h, render } from "../shared/dom.js";
import { Tidewire } from "../shared/hub.js";
import { inviteButton } from "../shared/invitations.js";
import { narrow, painter, showConnection, showHeader, watch } from "../shared/page.js";
import { waiting } from "../shared/parts.js";
import { feed, openThread } from "./feed.js";
import { INVITATION } from "./invitation.js";
import { model } from "./model.js";
import { tank } from "./tank.js";

/** @type {ReturnType<typeof openThread> | undefined} */
let thread;

const hub = new Tidewire();
const redraw = painter(() => {
  render(find("main"), sea.state ? page(sea.state) : waiting(sea.error));
  if (sea.state) thread?.update(sea.state);
});
const sea = watch(hub, "sea", model, redraw);
showHeader("/aquarium");
showConnection(hub);

/** @param {import("./model.js").Sea} state */
function page(state) {
  const { name, current } = state;
  const room = narrow.matches ? { swimmers: 8, bubbles: 1 } : { swimmers: 18, bubbles: 3 };
  return [
    h(
      "div.heading",
      h("div", h("h1", "The aquarium"), h("p", `A window on ${name}`)),
      h("div.motto", h("p.eyebrow", `The current: ${current.label}`), h("p.words", current.summary)),
      inviteButton(INVITATION),
    ),
    h(
      "div.stage",
      tank(state, room),
      feed(state, (root) => (thread = openThread(hub, root, state))),
    ),
  ];
}
