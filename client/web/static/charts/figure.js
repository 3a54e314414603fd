// A chart in a card, with what every chart has: a cursor for the pointer and the keyboard, the
// values under it, and saving as PNG.

/** @import { Region } from "../lib/arrays.js" */
/** @import { Box } from "./pen.js" */

import { clamp } from "../lib/arrays.js";
import { button, div, el, saveFile } from "../lib/dom.js";
import { Pen } from "./pen.js";

/** @typedef {{ row: number, column: number }} Cell */

/**
 * @typedef {object} Chart
 * @property {(width: number) => number} height
 * @property {(pen: Pen) => Cells} draw
 */

/**
 * The places in a drawn chart where the cursor can be.
 * @typedef {object} Cells
 * @property {number} rows
 * @property {number} columns
 * @property {(x: number, y: number) => Cell} at It may be out of range.
 * @property {(cell: Cell) => Box} box
 * @property {(cell: Cell) => string[]} describe Lines of text.
 */

/**
 * @typedef {object} FigureOptions
 * @property {HTMLElement[]} [actions] Buttons beside the title.
 * @property {(cell: Cell) => void} [onPick] For a click or Enter, and for a drag unless it selects.
 * @property {(region: Region) => void} [onSelect] For a rectangle that is dragged out.
 */

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const MIN_DRAG_PIXELS = 6;

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const figure of document.querySelectorAll("figure"))
    figure.dispatchEvent(new Event("theme"));
});

export class Figure {
  #canvas = el("canvas", { role: "img" });
  #marker = el("div", { className: "marker", hidden: true });
  #readout = el("output", { className: "readout", hidden: true });
  #plot = div("plot", this.#canvas, this.#marker, this.#readout);
  #caption = el("figcaption");
  /** @type {Chart | null} */
  #chart = null;
  /** @type {Cells | null} */
  #cells = null;
  /** @type {{ cell: Cell, x: number, y: number } | null} */
  #press = null;
  #drawnWidth = 0;
  #title;
  #options;

  /** Where the cursor is, or last was. */
  cursor = { row: 0, column: 0 };

  /**
   * @param {string} title
   * @param {FigureOptions} options
   */
  constructor(title, options = {}) {
    this.#title = title;
    this.#options = options;
    const save = button("PNG", () => this.#save());
    save.ariaLabel = `Save ${title} as PNG`;
    const header = el(
      "header",
      {},
      el("h2", {}, title),
      div("actions", ...(options.actions ?? []), save),
    );
    this.element = el("figure", { className: "card", ariaLabel: title, hidden: true });
    this.element.append(header, this.#plot, this.#caption);
    this.element.addEventListener("theme", () => this.#draw());
    this.#canvas.ariaLabel = title;

    const plot = this.#plot;
    plot.tabIndex = 0;
    plot.role = "application";
    plot.ariaLabel = `${title}. The arrow keys move the cursor.`;
    plot.onpointerdown = (event) => this.#onPress(event);
    plot.onpointermove = (event) => this.#onMove(event);
    plot.onpointerup = (event) => this.#onRelease(event);
    plot.onpointercancel = plot.onblur = () => this.#hideCursor();
    plot.onpointerleave = (event) => event.pointerType === "mouse" && this.#hideCursor();
    plot.onfocus = () => plot.matches(":focus-visible") && this.#showCursor(this.cursor);
    plot.onkeydown = (event) => this.#onKey(event);
    new ResizeObserver(() => {
      // Drawing changes the height, which may not be done while sizes are being reported.
      requestAnimationFrame(() => plot.clientWidth !== this.#drawnWidth && this.#draw());
    }).observe(plot);
  }

  /**
   * @param {Chart | null} chart Null hides the figure.
   * @param {string} caption
   */
  show(chart, caption = "") {
    this.#chart = chart;
    this.#caption.textContent = caption;
    this.element.hidden = !chart;
    this.#draw();
  }

  #draw() {
    const width = (this.#drawnWidth = this.#plot.clientWidth);
    if (!this.#chart || !width) return;
    const height = Math.round(this.#chart.height(width));
    this.#plot.style.height = `${height}px`;
    this.#cells = this.#chart.draw(new Pen(this.#canvas, width, height, devicePixelRatio));
    if (!this.#readout.hidden) this.#showCursor(this.cursor);
  }

  /** Draws the chart again at twice the size, under its title. */
  #save() {
    if (!this.#chart) return;
    const [margin, titleHeight, density] = [20, 32, 2];
    const width = this.#drawnWidth;
    const height = Math.round(this.#chart.height(width));
    const [chart, page] = [el("canvas"), el("canvas")];
    this.#chart.draw(new Pen(chart, width, height, density));
    const pen = new Pen(page, width + 2 * margin, height + titleHeight + 2 * margin, density);
    const style = { color: pen.theme.ink, size: 15, bold: true };
    pen.text(this.#title, margin, margin + 8, { ...style, align: "left" });
    pen.context.drawImage(chart, margin, margin + titleHeight, width, height);
    const name = this.#title.toLowerCase().replace(/\W+/g, "-");
    page.toBlob((blob) => blob && saveFile(blob, `${name}.png`));
  }

  /**
   * @param {Cell} cell
   * @param {Cell} [anchor] The other corner of a selection.
   */
  #showCursor(cell, anchor) {
    const cells = this.#cells;
    if (!cells) return;
    this.cursor = {
      row: clamp(cell.row, 0, cells.rows - 1),
      column: clamp(cell.column, 0, cells.columns - 1),
    };
    const box = enclose(cells.box(this.cursor), cells.box(anchor ?? this.cursor));
    this.#marker.hidden = this.#readout.hidden = false;
    place(this.#marker, { left: box.x, top: box.y, width: box.width, height: box.height });

    this.#readout.textContent = cells.describe(this.cursor).join("\n");
    const { offsetWidth: width, offsetHeight: height } = this.#readout;
    const right = box.x + box.width + 14;
    const left = right + width <= this.#drawnWidth ? right : Math.max(0, box.x - width - 14);
    place(this.#readout, { left, top: clamp(box.y + 14, 0, this.#plot.clientHeight - height) });
  }

  #hideCursor() {
    this.#press = null;
    this.#marker.hidden = this.#readout.hidden = true;
  }

  /** @param {PointerEvent} event */
  #onPress(event) {
    if (event.button !== 0) return;
    this.#onMove(event);
    this.#press = { cell: this.cursor, x: event.clientX, y: event.clientY };
    this.#plot.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    if (!this.#cells) return;
    const { left, top } = this.#plot.getBoundingClientRect();
    const cell = this.#cells.at(event.clientX - left, event.clientY - top);
    const { onPick, onSelect } = this.#options;
    this.#showCursor(cell, onSelect && this.#press?.cell);
    if (this.#press && !onSelect) onPick?.(this.cursor);
  }

  /** @param {PointerEvent} event */
  #onRelease(event) {
    const press = this.#press;
    if (!press) return;
    this.#press = null;
    const { onPick, onSelect } = this.#options;
    const moved = Math.hypot(event.clientX - press.x, event.clientY - press.y);
    if (!onSelect || moved < MIN_DRAG_PIXELS) {
      onPick?.(this.cursor);
      return;
    }
    this.#hideCursor();
    onSelect({
      top: Math.min(press.cell.row, this.cursor.row),
      left: Math.min(press.cell.column, this.cursor.column),
      rows: Math.abs(press.cell.row - this.cursor.row) + 1,
      columns: Math.abs(press.cell.column - this.cursor.column) + 1,
    });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (Object.hasOwn(ARROWS, event.key)) {
      const [down, right] = ARROWS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
      this.#showCursor({ row: this.cursor.row + down, column: this.cursor.column + right });
    } else if (event.key === "Home" || event.key === "End") {
      const end = event.key === "Home" ? 0 : Infinity;
      this.#showCursor({ row: end, column: end });
    } else if (event.key === "Enter") {
      this.#options.onPick?.(this.cursor);
    } else if (event.key === "Escape") {
      this.#hideCursor();
    } else {
      return;
    }
    event.preventDefault();
  }
}

/**
 * @param {Box} a
 * @param {Box} b
 */
function enclose(a, b) {
  const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
  const width = Math.max(a.x + a.width, b.x + b.width) - x;
  return { x, y, width, height: Math.max(a.y + a.height, b.y + b.height) - y };
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, number>} pixels
 */
function place(element, pixels) {
  for (const [name, value] of Object.entries(pixels)) element.style.setProperty(name, `${value}px`);
}
