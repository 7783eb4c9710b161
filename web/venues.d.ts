// The hub makes `venues.js` from the venues that it serves.

export const VENUES: {
  /** Its files are under `web/NAME/`. */
  name: string;
  /** Where its page is. */
  path: string | null;
  /** Whether it has a `card.js` for the home page, and a `console.js` for the console. */
  card: boolean;
  console: boolean;
}[];
