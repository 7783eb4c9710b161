// The poetry tables in the console.

import { poetry } from "./tables.js";

/** @type {import("../console/venues.js").Venue} */
export default {
  streams: "poetry:TABLE",
  section: poetry,
};
