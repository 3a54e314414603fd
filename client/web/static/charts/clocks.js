// Each pair of channels as a clock, with a hand for each of two positions.

/** @import { Chart } from "./figure.js" */
/** @import { Pen } from "./pen.js" */

import { exactFloat32, rounded } from "../lib/format.js";
import { drawLegend } from "./axes.js";

/** @typedef {{ name: string, cosines: number[], sines: number[] }} Hands One for each pair. */

const LEGEND_HEIGHT = 30;
const LABEL_HEIGHT = 44;

/**
 * @param {[Hands, Hands]} hands
 * @param {number[]} wavelengths
 * @returns {Chart}
 */
export function clocks(hands, wavelengths) {
  const layout = (/** @type {number} */ width) => {
    const columns = width >= 110 * wavelengths.length ? wavelengths.length : wavelengths.length / 2;
    const size = Math.min(width / columns, 150);
    return { columns, rows: wavelengths.length / columns, width: width / columns, size };
  };
  return {
    height(width) {
      const { rows, size } = layout(width);
      return LEGEND_HEIGHT + rows * (size + LABEL_HEIGHT);
    },
    draw(pen) {
      const { rows, columns, width, size } = layout(pen.width);
      const height = size + LABEL_HEIGHT;
      const names = hands.map(({ name }) => name);
      drawLegend(pen, names, (hand, x, y) => drawHand(pen, hand, [x, y], [x + 16, y]));
      wavelengths.forEach((wavelength, pair) => {
        const x = ((pair % columns) + 0.5) * width;
        const y = LEGEND_HEIGHT + Math.floor(pair / columns) * height + size / 2;
        drawClock(pen, x, y, size / 2 - 7, hands, pair);
        pen.text(`pair ${pair}`, x, y + size / 2 + 8, { color: pen.theme.ink });
        pen.text(`${rounded(wavelength)} a turn`, x, y + size / 2 + 24, { size: 11 });
      });
      return {
        rows,
        columns,
        at: (x, y) => ({
          row: Math.floor((y - LEGEND_HEIGHT) / height),
          column: Math.floor(x / width),
        }),
        box: ({ row, column }) => ({
          x: column * width + 1,
          y: LEGEND_HEIGHT + row * height,
          width: width - 2,
          height: height - 8,
        }),
        describe({ row, column }) {
          const pair = row * columns + column;
          const values = hands.map(
            ({ name, cosines, sines }) =>
              `${name}: cos ${exactFloat32(cosines[pair])}, sin ${exactFloat32(sines[pair])}`,
          );
          return [`pair ${pair}`, ...values];
        },
      };
    },
  };
}

/**
 * The sine goes to the right and the cosine up, so a hand starts at twelve and turns clockwise.
 * @param {Pen} pen
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 * @param {Hands[]} hands
 * @param {number} pair
 */
function drawClock(pen, x, y, radius, hands, pair) {
  const { context } = pen;
  pen.dot(x, y, radius + 1.5, pen.theme.line);
  pen.dot(x, y, radius, pen.theme.background);
  pen.fill({ x: x - radius, y: y - 0.5, width: 2 * radius, height: 1 }, pen.theme.line);
  pen.fill({ x: x - 0.5, y: y - radius, width: 1, height: 2 * radius }, pen.theme.line);

  const [end, start] = hands.map(({ cosines, sines }) => Math.atan2(-cosines[pair], sines[pair]));
  context.beginPath();
  context.moveTo(x, y);
  context.arc(x, y, radius * 0.62, start, end, Math.sin(end - start) < 0);
  context.fillStyle = `${pen.seriesColor(0)}40`;
  context.fill();
  hands.forEach(({ cosines, sines }, hand) => {
    drawHand(pen, hand, [x, y], [x + radius * sines[pair], y - radius * cosines[pair]]);
  });
  pen.dot(x, y, 3, pen.theme.ink);
}

/**
 * The second hand has a hollow tip.
 * @param {Pen} pen
 * @param {number} hand
 * @param {[number, number]} centre
 * @param {[number, number]} tip
 */
function drawHand(pen, hand, centre, tip) {
  pen.stroke([centre, tip], pen.seriesColor(hand), 2.5);
  pen.dot(...tip, 4.5, pen.seriesColor(hand));
  if (hand === 1) pen.dot(...tip, 2.5, pen.theme.background);
}
