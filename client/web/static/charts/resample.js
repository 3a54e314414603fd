// Fits a matrix to a number of pixels.

/** @import { Matrix } from "../lib/arrays.js" */

import { sequence } from "../lib/arrays.js";

// From this size on, a cell gets hard edges. Smaller ones would look like uneven stripes.
const CRISP_CELL_PIXELS = 4;

/** @typedef {{ first: number, weights: number[] }} Taps The cells that one pixel mixes. */

/**
 * The taps of each pixel along one axis.
 *
 * Where cells are smaller than pixels, the weights fall off over the neighbouring pixels. Taking
 * every nth cell, or a plain mean, would turn a fast wave into a slow one that is not there.
 * @param {number} cells
 * @param {number} pixels
 * @returns {Taps[]}
 */
function taps(cells, pixels) {
  const ratio = cells / pixels;
  return sequence(pixels).map((pixel) => {
    const centre = (pixel + 0.5) * ratio;
    if (ratio <= 1 / CRISP_CELL_PIXELS) return { first: Math.floor(centre), weights: [1] };
    const reach = ratio > 1 ? 1.5 * ratio : (1 + ratio) / 2;
    const first = Math.max(0, Math.floor(centre - reach + 0.5));
    const end = Math.min(cells, Math.ceil(centre + reach - 0.5));
    const weights = sequence(end - first, first).map((i) => reach - Math.abs(i + 0.5 - centre));
    const total = weights.reduce((sum, weight) => sum + weight);
    return { first, weights: weights.map((weight) => weight / total) };
  });
}

/**
 * A weighted mean of the cells under each pixel.
 * @param {Matrix} matrix
 * @param {number} width
 * @param {number} height
 */
export function smooth({ rows, columns, values }, width, height) {
  const pixels = new Float32Array(width * height);
  const line = new Float64Array(columns);
  const across = taps(columns, width);
  taps(rows, height).forEach((down, y) => {
    mixRows(values, down, line);
    mixColumns(line, across, pixels.subarray(y * width));
  });
  return pixels;
}

/**
 * @param {Matrix["values"]} values
 * @param {Taps} taps
 * @param {Float64Array} line Gets the result.
 */
function mixRows(values, { first, weights }, line) {
  const columns = line.length;
  for (let column = 0; column < columns; column++) {
    let sum = 0;
    for (let i = 0, at = first * columns + column; i < weights.length; i++, at += columns) {
      sum += weights[i] * values[at];
    }
    line[column] = sum;
  }
}

/**
 * @param {Float64Array} line
 * @param {Taps[]} across
 * @param {Float32Array} pixels Gets the result.
 */
function mixColumns(line, across, pixels) {
  for (let x = 0; x < across.length; x++) {
    const { first, weights } = across[x];
    let sum = 0;
    for (let i = 0; i < weights.length; i++) sum += weights[i] * line[first + i];
    pixels[x] = sum;
  }
}

/**
 * The largest cell under each pixel, so that one bad value among many is still seen.
 * @param {Matrix} matrix Without negative values.
 * @param {number} width
 * @param {number} height
 */
export function keepLargest({ rows, columns, values }, width, height) {
  /** @type {(pixel: number, ratio: number) => [number, number]} */
  const cellsUnder = (pixel, ratio) => {
    const first = Math.floor(pixel * ratio);
    return [first, Math.max(first + 1, Math.floor((pixel + 1) * ratio + 1e-9))];
  };
  const pixels = new Float32Array(width * height);
  const across = sequence(width).map((x) => cellsUnder(x, columns / width));
  for (let y = 0; y < height; y++) {
    const [top, bottom] = cellsUnder(y, rows / height);
    for (let row = top; row < bottom; row++) {
      across.forEach(([left, right], x) => {
        for (let column = left; column < right; column++) {
          pixels[y * width + x] = Math.max(pixels[y * width + x], values[row * columns + column]);
        }
      });
    }
  }
  return pixels;
}
