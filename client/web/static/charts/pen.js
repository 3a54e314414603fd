// Draws on a canvas in CSS pixels, with the style sheet's colours.

/** @typedef {{ x: number, y: number, width: number, height: number }} Box */

/**
 * @typedef {object} TextStyle
 * @property {string} [color]
 * @property {CanvasTextAlign} [align]
 * @property {number} [size]
 * @property {boolean} [bold]
 * @property {boolean} [upright] Turned to read from bottom to top.
 * @property {boolean} [halo] With the background's colour around it, to be read over lines.
 */

export class Pen {
  /**
   * Sizes and clears `canvas`.
   * @param {HTMLCanvasElement} canvas
   * @param {number} width
   * @param {number} height
   * @param {number} density Device pixels in a CSS pixel.
   */
  constructor(canvas, width, height, density) {
    canvas.width = Math.round(width * density);
    canvas.height = Math.round(height * density);
    this.width = width;
    this.height = height;
    this.density = density;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.scale(density, density);
    this.context.textBaseline = "middle";
    this.context.lineJoin = "round";

    const style = getComputedStyle(document.documentElement);
    const read = (/** @type {string} */ name) => style.getPropertyValue(name).trim();
    this.theme = {
      font: style.fontFamily,
      background: read("--surface"),
      ink: read("--ink"),
      muted: read("--muted"),
      line: read("--line"),
      series: read("--series").split(/\s+/),
      scale: read("--scale").split(/\s+/),
    };
    this.fill({ x: 0, y: 0, width, height }, this.theme.background);
  }

  /** @param {number} index */
  seriesColor(index) {
    return this.theme.series[index % this.theme.series.length];
  }

  /**
   * @param {Box} box
   * @param {string} color
   */
  fill({ x, y, width, height }, color) {
    this.context.fillStyle = color;
    this.context.fillRect(x, y, width, height);
  }

  /**
   * @param {[number, number][]} points
   * @param {string} color
   * @param {number[]} dash
   */
  stroke(points, color, width = 1, dash = []) {
    const { context } = this;
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
    context.strokeStyle = color;
    context.lineWidth = width;
    context.setLineDash(dash);
    context.stroke();
    context.setLineDash([]);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} radius
   * @param {string} color
   */
  dot(x, y, radius, color) {
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.fillStyle = color;
    this.context.fill();
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y Its middle.
   * @param {TextStyle} style
   */
  text(text, x, y, style = {}) {
    const { context } = this;
    context.save();
    this.#setFont(style);
    context.textAlign = style.align ?? "center";
    context.translate(x, y);
    if (style.upright) context.rotate(-Math.PI / 2);
    if (style.halo) {
      context.strokeStyle = this.theme.background;
      context.lineWidth = 4;
      context.strokeText(text, 0, 0);
    }
    context.fillStyle = style.color ?? this.theme.muted;
    context.fillText(text, 0, 0);
    context.restore();
  }

  /**
   * @param {string} text
   * @param {TextStyle} style
   */
  measure(text, style = {}) {
    this.#setFont(style);
    return this.context.measureText(text).width;
  }

  /**
   * `text`, cut short if it is wider than `width`.
   * @param {string} text
   * @param {number} width
   */
  shorten(text, width) {
    const letters = [...text].slice(0, 200);
    while (this.measure(text) > width && letters.pop()) text = `${letters.join("")}…`;
    return text;
  }

  /** @param {TextStyle} style */
  #setFont({ size = 12, bold = false }) {
    this.context.font = `${bold ? 600 : 400} ${size}px ${this.theme.font}`;
  }
}
