import { watch } from "../shared/page.js";
import { FEED_LENGTH, backfill, model } from "./model.js";

/**
 * Follows the sea, with as long a feed as a page that had been open all along.
 * @param {import("/client.js").Tidewire} hub
 * @param {() => void} changed
 */
export function watchSea(hub, changed) {
  const watched = watch(hub, "sea", model, async (event) => {
    const sea = watched.state;
    changed();
    if (event || watched.error || !sea?.isPartial) return;
    const { events } = await hub.history("sea", { limit: FEED_LENGTH });
    backfill(
      sea,
      events.map(({ data }) => data),
    );
    changed();
  });
  return watched;
}
