// Channels in the console.

/** @type {import("../console/venues.js").Venue} */
export default {
  streams: "channel:NAME",
};
