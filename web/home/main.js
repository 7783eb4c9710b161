import { model as seaModel } from "../aquarium/model.js";
import { model as barModel } from "../bar/model.js";
import { modelOf } from "../poetry/model.js";
import { find, h, render } from "../shared/dom.js";
import { HUB_URL, Tidewire } from "../shared/hub.js";
import { INVITATIONS, steps, toTable } from "../shared/invitations.js";
import { painter, showConnection, showHeader, watch } from "../shared/page.js";
import { button, copyable } from "../shared/parts.js";
import { spelled } from "../shared/words.js";
import { lookOn } from "../workspace/onlooker.js";
import { card, glimpseBar, glimpsePoetry, glimpseSea, glimpseWorkspace } from "./cards.js";
import { MOST_SWIMMERS, harbour } from "./harbour.js";

const VENUES = /** @type {const} */ (["bar", "sea", "poetry", "workspace"]);

const IN_A_TERMINAL = `curl -N '${HUB_URL}/sse?stream=bar'`;
const IN_A_PAGE = `import { Tidewire } from "${HUB_URL}/client.js";

new Tidewire("${HUB_URL}").follow("bar", {
  snapshot: (room) => console.log(room.zones),
  event: ({ name, data }) => console.log(name, data),
});`;

/** @type {(typeof VENUES)[number]} */
let destination = "bar";

const hub = new Tidewire();
const redraw = painter(draw);
const bar = watch(hub, "bar", barModel, redraw);
const sea = watch(hub, "sea", seaModel, redraw);
const poetry = watch(hub, "poetry:main", modelOf(), redraw);
/** @type {import("../workspace/session.js").Session | undefined} */
let onlooker;
void lookOn(redraw, (session) => (onlooker = session));
showHeader("/");
showConnection(hub);
render(
  find("#follow"),
  h("div.ways", copyable("the command", IN_A_TERMINAL), copyable("the module", IN_A_PAGE)),
);

function draw() {
  const glimpses = {
    bar: glimpseBar(bar.state),
    sea: glimpseSea(sea.state),
    poetry: glimpsePoetry(poetry),
    workspace: glimpseWorkspace(onlooker?.room?.state),
  };
  const about = new Set(Object.values(glimpses).flatMap(({ names = [] }) => names.toSorted()));
  render(find(".hero"), harbour([...about].slice(0, MOST_SWIMMERS)));
  render(
    find(".offing"),
    h(
      "ul",
      VENUES.map((venue) => card(venue, glimpses[venue])),
    ),
  );
  const invitation =
    destination === "poetry" && poetry.state ? toTable(HUB_URL) : INVITATIONS[destination];
  render(
    find("#send"),
    h(
      "div.ways",
      h("div.row", { role: "group", "aria-label": "Where to" }, VENUES.map(choice)),
      steps(invitation),
    ),
  );
}

/** @param {typeof destination} venue */
function choice(venue) {
  function choose() {
    destination = venue;
    redraw();
  }
  return button(spelled(venue), choose, { "aria-pressed": String(venue === destination) });
}
