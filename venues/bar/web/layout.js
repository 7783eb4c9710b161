// Where everything stands on the floor, in the units of the drawing.

import { hash } from "../shared/words.js";
import { kindOf } from "./model.js";

/** @import { Agent, Zone } from "./model.js" */

export const CELL = { width: 320, height: 226 };
/** The wall and the counter take this much, above the first row of tables. */
const BACK = 262;
export const WALL = 168;
const MOST_SEATS = { counter: 10, table: 6, booth: 6 };

/**
 * @typedef {{ x: number, y: number, guest?: Agent }} Seat
 * @typedef {object} Place
 * @property {Zone} zone
 * @property {number} x the left of its box
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {Seat[]} seats
 * @property {number} elbowRoom the distance from one seat to the next
 * @property {number} speechY where its speech bubble ends
 */

/** @param {Zone[]} zones at most one of them the counter @param {number} columns */
export function layOut(zones, columns) {
  const counter = zones.find((zone) => kindOf(zone) === "counter");
  const tables = zones.filter((zone) => zone !== counter);
  const [width, top] = [columns * CELL.width, counter ? BACK : WALL];
  const cell = (/** @type {number} */ index) => ({
    x: (index % columns) * CELL.width,
    y: top + Math.floor(index / columns) * CELL.height,
  });
  const places = tables.map((zone, index) => atTable(zone, cell(index)));
  return {
    width,
    height: top + Math.ceil(tables.length / columns) * CELL.height + 16,
    places: counter ? [atCounter(counter, width), ...places] : places,
    spare: tables.length % columns === 0 ? undefined : cell(tables.length),
  };
}

/**
 * @param {Zone} zone
 * @param {number} width
 * @returns {Place}
 */
function atCounter(zone, width) {
  const count = Math.min(zone.capacity, MOST_SEATS.counter);
  const elbowRoom = (width - 130) / count;
  const stools = Array.from({ length: count }, (_, index) => ({ x: 65 + elbowRoom * (index + 0.5), y: 176 }));
  return { zone, x: 0, y: 0, width, height: BACK, seats: seated(zone, stools), elbowRoom, speechY: 126 };
}

/**
 * Seats curve round the far side of a table, so that everyone faces the watcher.
 * @param {Zone} zone
 * @param {{ x: number, y: number }} corner
 * @returns {Place}
 */
function atTable(zone, { x, y }) {
  const count = Math.min(zone.capacity, MOST_SEATS.table);
  const chairs = Array.from({ length: count }, (_, index) => {
    const across = count === 1 ? 0 : (2 * index) / (count - 1) - 1;
    return { x: x + CELL.width / 2 + 114 * across, y: y + 134 - 44 * Math.sqrt(1 - across ** 2) };
  });
  return {
    zone,
    x,
    y,
    ...CELL,
    seats: seated(zone, chairs),
    elbowRoom: Math.min(90, 304 / count),
    speechY: y + 52,
  };
}

/**
 * Each guest has a favourite seat, so that one's leaving seldom moves another.
 * @param {Zone} zone
 * @param {Seat[]} seats
 */
function seated(zone, seats) {
  for (const guest of zone.participants.slice(0, seats.length)) {
    let index = hash(guest.agent_id) % seats.length;
    while (seats[index].guest) index = (index + 1) % seats.length;
    seats[index].guest = guest;
  }
  return seats;
}
