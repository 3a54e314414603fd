// A model's layers as tiles, with a row for each kind of layer.

/** @import { Chart } from "./figure.js" */

import { drawAxes } from "./axes.js";

/**
 * @param {{ name: string, layers: number[] }[]} groups
 * @returns {Chart}
 */
export function strip(groups) {
  const count = 1 + Math.max(...groups.flatMap(({ layers }) => layers));
  const ticks = groups.map(({ name }, row) => ({ value: row, text: name }));
  const rowOf = (/** @type {number} */ layer) => groups.findIndex((g) => g.layers.includes(layer));
  return {
    height: () => 48 + 28 * groups.length,
    draw(pen) {
      const { box, toX, toY } = drawAxes(
        pen,
        { label: "layer", from: -0.5, to: count - 0.5, integers: true },
        { label: "", from: groups.length - 0.5, to: -0.5, ticks },
        { grid: true },
      );
      const pitch = box.width / count;
      const width = pitch - Math.min(3, pitch / 5);
      const tile = (/** @type {number} */ layer) => {
        return { x: toX(layer) - width / 2, y: toY(rowOf(layer)) - 11, width, height: 22 };
      };
      groups.forEach(({ layers }, row) => {
        for (const layer of layers) pen.fill(tile(layer), pen.seriesColor(row));
      });
      return {
        rows: 1,
        columns: count,
        at: (x) => ({ row: 0, column: Math.floor((x - box.x) / pitch) }),
        box: ({ column }) => tile(column),
        describe: ({ column }) => [`layer ${column}`, groups[rowOf(column)]?.name ?? ""],
      };
    },
  };
}
