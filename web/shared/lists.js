// Keeping a model's lists bounded.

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
