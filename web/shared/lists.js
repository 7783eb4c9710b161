// Keeping a model's lists bounded and in order.

/**
 * Puts an item at the front of a list that is newest first, and forgets the oldest beyond `most`.
 * @template T
 * @param {T[]} list @param {T} item @param {number} most
 */
export function remember(list, item, most) {
  list.unshift(item);
  list.splice(most);
}

/**
 * The first item with each key, in order.
 * @template T
 * @param {T[]} items @param {(item: T) => unknown} keyOf
 */
export function distinct(items, keyOf) {
  const seen = new Set();
  return items.filter((item) => !seen.has(keyOf(item)) && seen.add(keyOf(item)));
}

/** @param {string} id such as `msg_12-5c1e09ab` */
const place = (id) => Number.parseInt(id.slice(id.lastIndexOf("_") + 1), 10);

/**
 * Compares items of one venue by their ids, which end with the cursors of the events that made them.
 * @param {{ id: string }} a
 * @param {{ id: string }} b
 */
export const inLogOrder = (a, b) => place(a.id) - place(b.id);
