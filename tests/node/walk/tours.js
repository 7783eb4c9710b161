// All the tours, which between them cause nearly every kind of event.

import assert from "node:assert/strict";

import { tourBar } from "../../../venues/bar/tests/tour.js";
import { RULE, tourChannels } from "../../../venues/channel/tests/tour.js";
import { tourPoetry } from "../../../venues/poetry/tests/tour.js";
import { tourSea } from "../../../venues/sea/tests/tour.js";
import { tourWorkspace } from "../../../venues/workspace/tests/tour.js";
import { JWT_SECRET, METRICS_TOKEN, gatherCallers } from "./callers.js";
import { tourHub, tourOperations } from "./core.js";
import { Documents } from "./documents.js";
import { OK, ROUTES } from "./table.js";
import { Walker } from "./walker.js";

/** What the tours need of their hub. */
export const FLAGS = [
  "--local",
  "--no-rate-limits",
  `--channels=${RULE}`,
  "--jwt-secret",
  JWT_SECRET,
  "--metrics-token",
  METRICS_TOKEN,
];

// The operator's tour comes last, since it ends by replacing the admin token.
export const TOURS = [tourHub, tourChannels, tourBar, tourSea, tourPoetry, tourWorkspace, tourOperations];

/** Sends each request once, as a caller who may, and follows no stream. */
class Tourist extends Walker {
  route(route, given = {}) {
    const rule = ROUTES.get(route);
    const caller = given.as ?? Object.keys(this.tokens).findLast((each) => (rule.locally ?? rule)(each) === OK);
    return this.act(caller, route, { ...(typeof given === "function" ? given(0) : given), local: "locally" in rule });
  }

  stream() {}
}

/** Gives an empty hub a past. Returns the walker, which has everyone's keys. */
export async function takeAllTours(url, admin) {
  const walker = new Tourist(url, await Documents.servedBy(url));
  await gatherCallers(walker, admin);
  for (const tour of TOURS) await tour(walker);
  assert.deepEqual(walker.faults, []);
  return walker;
}
