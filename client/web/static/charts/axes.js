// Axes with round ticks, and legends.

/** @import { Pen } from "./pen.js" */

import { sequence } from "../lib/arrays.js";
import { rounded, whole } from "../lib/format.js";

/**
 * @typedef {object} Axis
 * @property {string} label
 * @property {number} from The value at the left or at the bottom.
 * @property {number} to
 * @property {boolean} [log]
 * @property {boolean} [integers] Whether ticks must be whole numbers.
 * @property {Tick[]} [ticks] In place of round ones.
 */

/** @typedef {{ value: number, text: string, strong?: boolean }} Tick */

const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 1,
});
const BOTTOM_MARGIN = 40;

/**
 * How far along `axis` a value is, from 0 to 1.
 * @param {Axis} axis
 * @param {number} value
 */
export function fractionOf({ from, to, log }, value) {
  return log ? Math.log(value / from) / Math.log(to / from) : (value - from) / (to - from);
}

/**
 * The multiples of 1, 2 or 5 times a power of ten, at least `gap` apart.
 * @param {number} low
 * @param {number} high
 * @param {number} gap
 */
function roundValues(low, high, gap) {
  const power = 10 ** Math.floor(Math.log10(gap));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= gap) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return sequence(Math.floor(high / step + 1e-9) - first + 1, first).map((i) => i * step);
}

/**
 * @param {Axis} axis
 * @param {number} room For how many ticks there is room.
 * @returns {Tick[]}
 */
export function ticksOf(axis, room) {
  if (axis.ticks) return axis.ticks;
  const [low, high] = [Math.min(axis.from, axis.to), Math.max(axis.from, axis.to)];
  if (axis.log) return logTicks(low, high, room);
  const gap = (high - low) / Math.max(room, 1);
  const format = axis.integers ? whole : (/** @type {number} */ value) => rounded(value, 6);
  const values = roundValues(low, high, axis.integers ? Math.max(gap, 1) : gap);
  return values.map((value) => ({ value, text: format(value) }));
}

/**
 * Powers of ten, and where there is room, 2 and 5 times each.
 * @param {number} low
 * @param {number} high
 * @param {number} room
 */
function logTicks(low, high, room) {
  const gap = Math.log10(high / low) / Math.max(room, 1);
  const factors = gap < 0.3 ? [1, 2, 5] : [1];
  return roundValues(Math.floor(Math.log10(low)), Math.log10(high), Math.max(gap, 1))
    .flatMap((exponent) => factors.map((factor) => Number(`${factor}e${exponent}`)))
    .filter((value) => value >= low && value <= high)
    .map((value) => ({
      value,
      text: value < 1e-3 || value > 1e14 ? value.toExponential() : COMPACT.format(value),
    }));
}

/**
 * Draws both axes, and returns the box between them.
 * @param {Pen} pen
 * @param {Axis} x
 * @param {Axis} y
 * @param {{ top?: number, right?: number, grid?: boolean }} options Margins, and lines at y's ticks.
 */
export function drawAxes(pen, x, y, { top = 8, right = 8, grid = false } = {}) {
  const height = pen.height - top - BOTTOM_MARGIN;
  const yTicks = ticksOf(y, height / 34).map((tick) => ({
    ...tick,
    text: pen.shorten(tick.text, pen.width / 3),
  }));
  const widest = Math.max(14, ...yTicks.map(({ text }) => pen.measure(text, { bold: true })));
  const left = Math.ceil(widest) + (y.label ? 28 : 8);
  const box = { x: left, y: top, width: pen.width - left - right, height };
  const bottom = top + height;
  const toX = (/** @type {number} */ value) => left + fractionOf(x, value) * box.width;
  const toY = (/** @type {number} */ value) => bottom - fractionOf(y, value) * height;

  for (const { value, text, strong } of yTicks) {
    const color = strong ? pen.theme.ink : pen.theme.muted;
    pen.text(text, left - 7, toY(value), { align: "right", bold: strong, color });
    const width = grid ? box.width + 3 : 3;
    pen.fill({ x: left - 3, y: Math.round(toY(value)), width, height: 1 }, pen.theme.line);
  }
  const tickWidth = x.log ? 32 : pen.measure(whole(Math.round(Math.max(-x.from, x.to))));
  for (const { value, text } of ticksOf(x, box.width / (tickWidth + 28))) {
    const half = pen.measure(text) / 2;
    pen.text(text, Math.min(toX(value), pen.width - half), bottom + 13);
    pen.fill({ x: Math.round(toX(value)), y: bottom, width: 1, height: 4 }, pen.theme.line);
  }
  pen.text(x.label, left + box.width / 2, pen.height - 8);
  pen.text(y.label, 7, top + height / 2, { upright: true });
  return { box, toX, toY };
}

/**
 * Draws a legend across the top, on as many lines as it needs. Returns its height.
 * @param {Pen} pen
 * @param {string[]} names
 * @param {(index: number, x: number, y: number) => void} drawKey In the 20 pixels from x on.
 */
export function drawLegend(pen, names, drawKey) {
  let [x, y] = [0, 9];
  names.forEach((name, index) => {
    const text = pen.shorten(name, pen.width - 26);
    const width = 26 + pen.measure(text);
    if (x > 0 && x + width > pen.width) [x, y] = [0, y + 19];
    drawKey(index, x, y);
    pen.text(text, x + 26, y, { align: "left", color: pen.theme.ink });
    x += width + 18;
  });
  return y + 21;
}
