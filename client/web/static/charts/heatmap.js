// A matrix as colours, with a colour bar.

/** @import { Matrix } from "../lib/arrays.js" */
/** @import { Axis, Tick } from "./axes.js" */
/** @import { Cell, Chart } from "./figure.js" */
/** @import { Box, Pen } from "./pen.js" */

import { sequence } from "../lib/arrays.js";
import { exactFloat32, whole } from "../lib/format.js";
import { drawAxes, fractionOf, ticksOf } from "./axes.js";
import { smooth } from "./resample.js";

/**
 * What the rows or the columns stand for: cell i is `first + i * step`.
 * @typedef {object} Index
 * @property {string} label
 * @property {number} [first]
 * @property {number} [step]
 * @property {Tick[]} [names] A tick for each cell.
 */

const LEVELS = 255;
const BAR_MARGIN = 66;

/**
 * @param {object} options
 * @param {Matrix} options.matrix
 * @param {Index} options.rows
 * @param {Index} options.columns
 * @param {Axis} options.scale The range of the colours.
 * @param {Chart["height"]} options.height
 * @param {typeof smooth} [options.resample]
 * @param {(cell: Cell, value: number) => string[]} [options.describe]
 * @param {Cell} [options.ring] A place to mark, which may lie between cells.
 * @returns {Chart}
 */
export function heatmap({
  matrix,
  rows,
  columns,
  scale,
  height,
  resample = smooth,
  describe,
  ring,
}) {
  return {
    height,
    draw(pen) {
      const x = axisOf(columns, matrix.columns);
      const down = axisOf(rows, matrix.rows);
      const y = { ...down, from: down.to, to: down.from };
      const { box } = drawAxes(pen, x, y, { right: BAR_MARGIN });
      paint(pen, box, scale, (width, height) => resample(matrix, width, height));
      drawColorBar(pen, box, scale);

      const [cellWidth, cellHeight] = [box.width / matrix.columns, box.height / matrix.rows];
      const boxOf = (/** @type {Cell} */ { row, column }) => ({
        x: box.x + column * cellWidth,
        y: box.y + row * cellHeight,
        width: cellWidth,
        height: cellHeight,
      });
      if (ring) {
        const { x, y } = boxOf({ row: ring.row + 0.5, column: ring.column + 0.5 });
        pen.dot(x, y, 7, pen.theme.background);
        pen.dot(x, y, 4.5, pen.theme.ink);
      }
      return {
        rows: matrix.rows,
        columns: matrix.columns,
        at: (x, y) => ({
          row: Math.floor((y - box.y) / cellHeight),
          column: Math.floor((x - box.x) / cellWidth),
        }),
        box: boxOf,
        describe(cell) {
          const value = matrix.values[cell.row * matrix.columns + cell.column];
          const place = `${nameOf(rows, cell.row)}, ${nameOf(columns, cell.column)}`;
          return describe?.(cell, value) ?? [place, exactFloat32(value)];
        },
      };
    },
  };
}

/**
 * @param {Index} index
 * @param {number} count
 * @returns {Axis}
 */
function axisOf({ label, first = 0, step = 1, names }, count) {
  const [from, to] = [first - step / 2, first + (count - 0.5) * step];
  return { label: names ? "" : label, from, to, integers: true, ticks: names };
}

/**
 * @param {Index} index
 * @param {number} cell
 */
function nameOf({ label, first = 0, step = 1, names }, cell) {
  const place = `${label} ${whole(first + cell * step)}`;
  return names ? `“${names[cell].text}” at ${place}` : place;
}

/**
 * The theme's colours from the bottom of `scale` to its top, as RGBA. Zero always has the middle
 * colour, so a scale without negative values uses the upper half.
 * @param {Pen} pen
 * @param {Axis} scale
 */
function paletteOf(pen, scale) {
  const stops = pen.theme.scale.map((hex) =>
    [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)),
  );
  const bottom = scale.from < 0 ? 0 : 0.5;
  const bytes = sequence(LEVELS).flatMap((level) => {
    const at = (bottom + ((1 - bottom) * level) / (LEVELS - 1)) * (stops.length - 1);
    const [below, above] = [stops[Math.floor(at)], stops[Math.ceil(at)]];
    return [...below.map((value, i) => value + (above[i] - value) * (at % 1)), 255];
  });
  return new Uint32Array(Uint8ClampedArray.from(bytes).buffer);
}

/**
 * Colours each device pixel of `box` by its value.
 * @param {Pen} pen
 * @param {Box} box
 * @param {Axis} scale
 * @param {(width: number, height: number) => Float32Array} valuesFor
 */
function paint(pen, box, scale, valuesFor) {
  const [x, y, width, height] = [box.x, box.y, box.width, box.height].map((length) =>
    Math.max(1, Math.round(length * pen.density)),
  );
  const values = valuesFor(width, height);
  const palette = paletteOf(pen, scale);
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  // Calling fractionOf() for every pixel would take twice as long.
  const { log } = scale;
  const [bottom, top] = [scale.from, scale.to].map((end) => (log ? Math.log(end) : end));
  const levelsPerUnit = (LEVELS - 1) / (top - bottom);
  for (let i = 0; i < pixels.length; i++) {
    const level = ((log ? Math.log(values[i]) : values[i]) - bottom) * levelsPerUnit + 0.5;
    pixels[i] = palette[level >= LEVELS ? LEVELS - 1 : level > 0 ? level | 0 : 0];
  }
  pen.context.putImageData(image, x, y);
}

/**
 * @param {Pen} pen
 * @param {Box} plot
 * @param {Axis} scale
 */
function drawColorBar(pen, plot, scale) {
  const bar = { ...plot, x: plot.x + plot.width + 10, width: 8 };
  paint(pen, bar, { ...scale, log: false }, (width, height) =>
    new Float32Array(width * height).map(
      (_, i) => scale.to + ((scale.from - scale.to) * Math.floor(i / width)) / height,
    ),
  );
  for (const { value, text } of ticksOf(scale, Math.min(5, bar.height / 30))) {
    const y = bar.y + (1 - fractionOf(scale, value)) * bar.height;
    pen.text(text, bar.x + bar.width + 4, y, { align: "left", size: 11 });
  }
  pen.text(scale.label, pen.width - 7, bar.y + bar.height / 2, { upright: true });
}
