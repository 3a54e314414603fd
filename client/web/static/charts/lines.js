// Curves over a shared x axis: on top of each other, or each in its own lane.

/** @import { Axis } from "./axes.js" */
/** @import { Cells, Chart } from "./figure.js" */
/** @import { Box, Pen } from "./pen.js" */

import { rounded, whole } from "../lib/format.js";
import { drawAxes, drawLegend } from "./axes.js";

/**
 * @typedef {object} Curves
 * @property {number[]} xs Ascending.
 * @property {Series[]} series
 * @property {Omit<Axis, "from" | "to">} x
 * @property {(value: number) => string} [format] For the values under the cursor.
 */

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {number[]} values They may end before `xs` does.
 * @property {number} [style] Picks its colour and dashes. By default that is its place in the list.
 */

/** @typedef {{ x?: number, y?: number, text: string }} Rule A labelled line across the chart. */

// Series differ in more than colour.
const DASHES = [[], [8, 3], [2, 3], [10, 3, 2, 3], [4, 3], [14, 5]];

/**
 * @param {Curves & { y: Curves["x"], height: number, rules?: Rule[], dots?: boolean }} options
 * @returns {Chart}
 */
export function lines(options) {
  const { xs, series, height, rules = [] } = options;
  const isDrawn = (/** @type {number} */ value) =>
    Number.isFinite(value) && !(options.y.log && value <= 0);
  const ys = [...series.flatMap(({ values }) => values), ...rules.flatMap(({ y }) => y ?? [])];
  const y = { ...options.y, ...paddedRange(ys.filter(isDrawn), options.y.log) };
  return {
    height: () => height,
    draw(pen) {
      /** @type {(index: number, points: [number, number][]) => void} */
      const strokeSeries = (index, points) => {
        const { style = index } = series[index];
        pen.stroke(
          points,
          pen.seriesColor(style),
          options.dots ? 1.25 : 2,
          DASHES[style % DASHES.length],
        );
        const dotted = options.dots ? xs.length < pen.width / 7 : points.length === 1;
        for (const point of dotted ? points : []) pen.dot(...point, 2.75, pen.seriesColor(style));
      };
      const names = series.map(({ name }) => name);
      const drawKey = (/** @type {number[]} */ ...[index, x, y]) =>
        strokeSeries(index, [
          [x + 3, y],
          [x + 20, y],
        ]);
      const top = series.length > 1 ? drawLegend(pen, names, drawKey) : 8;
      const { box, toX, toY } = drawAxes(pen, xAxisOf(options), y, { top, grid: true });
      series.forEach(({ values }, index) => {
        /** @type {[number, number][]} */
        const points = values.flatMap((v, i) => (isDrawn(v) ? [[toX(xs[i]), toY(v)]] : []));
        strokeSeries(index, points);
      });
      const levels = rules.flatMap(({ y, text }) => (y === undefined ? [] : [{ y: toY(y), text }]));
      drawLevels(pen, box, levels);
      for (const { x, text } of rules) if (x !== undefined) drawUpright(pen, box, toX(x), text);
      return cellsOf(options, box, toX);
    },
  };
}

/**
 * @param {Curves & { label: string, from: number, to: number }} options What the lanes are, and
 *   the range of each.
 * @returns {Chart}
 */
export function lanes(options) {
  const { xs, series, label, from, to } = options;
  const ticks = series.map(({ name }, i) => ({ value: i + 0.5, text: name.replace(label, "") }));
  return {
    height: () => 48 + Math.max(100, 50 * series.length),
    draw(pen) {
      const y = { label, from: series.length, to: 0, ticks };
      const { box, toX, toY } = drawAxes(pen, xAxisOf(options), y, { grid: true });
      series.forEach(({ values }, lane) => {
        const toLane = (/** @type {number} */ value) =>
          toY(lane + 0.9 - (0.8 * (value - from)) / (to - from));
        /** @type {[number, number][]} */
        const points = values.map((value, i) => [toX(xs[i]), toLane(value)]);
        if (points.length > box.width) fillEnvelope(pen, points, pen.seriesColor(0));
        else pen.stroke(points, pen.seriesColor(0), 1.5);
        if (points.length <= box.width / 12) {
          for (const point of points) pen.dot(...point, 2.5, pen.seriesColor(0));
        }
      });
      return cellsOf(options, box, toX);
    },
  };
}

/** @param {Curves} curves */
function xAxisOf({ x, xs }) {
  const margin = xs.length > 1 ? 0 : 0.5;
  return { integers: true, ...x, from: xs[0] - margin, to: xs[xs.length - 1] + margin };
}

/** @param {number[]} values */
function paddedRange(values, log = false) {
  const scaled = (values.length ? values : [1]).map((value) => (log ? Math.log10(value) : value));
  const low = scaled.reduce((a, b) => Math.min(a, b));
  const high = scaled.reduce((a, b) => Math.max(a, b));
  const margin = (high - low) / 20 || 0.5;
  const [from, to] = [low - margin, high + margin].map((end) => (log ? 10 ** end : end));
  return { from, to };
}

/**
 * A curve with more points than pixels, as the span that it covers in each column of pixels.
 * @param {Pen} pen
 * @param {[number, number][]} points
 * @param {string} color
 */
function fillEnvelope(pen, points, color) {
  let [x, top, bottom] = [Math.floor(points[0][0]), points[0][1], points[0][1]];
  for (const [nextX, y] of points) {
    [top, bottom] = [Math.min(top, y), Math.max(bottom, y)];
    if (nextX < x + 1) continue;
    pen.fill({ x, y: top - 0.75, width: 1, height: bottom - top + 1.5 }, color);
    [x, top, bottom] = [x + 1, y, y];
  }
}

/**
 * Horizontal rules. A label moves down as far as it must to be clear of the one above.
 * @param {Pen} pen
 * @param {Box} box
 * @param {{ y: number, text: string }[]} levels In pixels.
 */
function drawLevels(pen, box, levels) {
  const color = pen.theme.ink;
  for (const { y } of levels) pen.fill({ ...box, y: Math.round(y), height: 1 }, color);
  let free = box.y;
  for (const { y, text } of levels.toSorted((a, b) => a.y - b.y)) {
    const middle = y - 9 >= free ? y - 9 : Math.max(free, y + 10);
    pen.text(pen.shorten(text, box.width - 6), box.x + 6, middle, {
      align: "left",
      color,
      halo: true,
    });
    free = middle + 15;
  }
}

/**
 * @param {Pen} pen
 * @param {Box} box
 * @param {number} x In pixels.
 * @param {string} text
 */
function drawUpright(pen, box, x, text) {
  if (x < box.x - 1 || x > box.x + box.width + 1) return;
  const color = pen.theme.ink;
  pen.fill({ ...box, x: Math.round(x), width: 1 }, color);
  const align = x > box.x + box.width / 2 ? "right" : "left";
  pen.text(text, x + (align === "left" ? 6 : -6), box.y + box.height - 30, {
    align,
    color,
    halo: true,
  });
}

/**
 * @param {Curves} curves
 * @param {Box} box
 * @param {(value: number) => number} toX
 * @returns {Cells}
 */
function cellsOf({ xs, series, x, format = rounded }, box, toX) {
  return {
    rows: 1,
    columns: xs.length,
    at(pixel) {
      const distance = (/** @type {number} */ i) => Math.abs(toX(xs[i]) - pixel);
      return {
        row: 0,
        column: xs.reduce((best, _, i) => (distance(i) < distance(best) ? i : best), 0),
      };
    },
    box: ({ column }) => ({ ...box, x: toX(xs[column]), width: 0 }),
    describe: ({ column }) => [
      `${x.label} ${whole(xs[column])}`,
      ...series
        .filter(({ values }) => column < values.length)
        .map(({ name, values }) => `${name}: ${format(values[column])}`),
    ],
  };
}
