// The encodings that the Encoding view offers, and how its settings become a spec, a command and
// Python.

/** @import { Range, Spec } from "../schema.js" */

export const DEFAULTS = {
  family: "sinusoidal",
  dim: 128,
  base: 10000,
  length: 128,
  start: 0,
  layout: "interleaved",
  scale: 1,
  scaling: "none",
  factor: 4,
  trained: 128,
  side: 14,
  heads: 8,
  stack: "encoder",
  zoom: "",
  channels: "",
};

/** @typedef {typeof DEFAULTS} Settings */

/**
 * @typedef {object} Family
 * @property {string} title
 * @property {string} row What a row of the table stands for.
 * @property {string} column
 * @property {string} [bias] For a table that goes with attention scores: what its values are.
 * @property {number} curveStep The part of the width between the columns that get a curve at first.
 * @property {string} about How to read its heatmap.
 * @property {(settings: Settings) => { spec: Spec, flags: string, python: string }} write
 */

/** @type {Record<string, Family>} */
export const FAMILIES = {
  sinusoidal: {
    title: "Sinusoidal",
    curveStep: 1 / 8,
    row: "position",
    column: "channel",
    about: "Each row is added to the token at that position. The first pairs change fastest.",
    write({ dim, base, layout, scale }) {
      const unusual = {
        ...(layout !== "interleaved" && { layout }),
        ...(scale !== 1 && { position_scale: scale }),
      };
      const fields = { dim, base, ...unusual };
      const flags = Object.entries(fields).map(([name, value]) => `--${name} ${value}`);
      return {
        spec: { sinusoidal: { ...fields, layout: `LAYOUT_${layout.toUpperCase()}` } },
        flags: flags.join(" ").replaceAll("_", "-"),
        python: `spec = ${call("Sinusoidal", fields)}`,
      };
    },
  },

  rope: {
    title: "RoPE",
    curveStep: 1 / 16,
    row: "position",
    column: "channel",
    about: "The cosines, then the sines, of the angles by which queries and keys are rotated.",
    write(settings) {
      const { dim, base, scaling } = settings;
      const rotary = { head_dim: dim, pairing: "PAIRING_HALF", base };
      const plain = `head_dim=${dim}, pairing="half", base=${base}`;
      const { python, fields } = SCALINGS[scaling];
      if (!python || !fields) {
        return {
          spec: { rotary },
          flags: `--rotary --dim ${dim} --pairing half --base ${base}`,
          python: `spec = posenc.Rotary(${plain})`,
        };
      }
      const spec = { rotary: { ...rotary, [scaling]: fields(settings) } };
      return {
        spec,
        flags: `--spec '${JSON.stringify(spec)}'`,
        python: `scaling = ${call(python, fields(settings))}
spec = posenc.Rotary(${plain}, scaling=scaling)`,
      };
    },
  },

  grid: {
    title: "Grid",
    curveStep: 1 / 32,
    row: "patch",
    column: "channel",
    about: "An image's patches, row by row. Half of the channels tell x, and the other half y.",
    write({ dim, base, side }) {
      const axis = { dim: dim / 2, length: side };
      const grid = { axes: [axis, axis], channelOrder: [1, 0], base };

      return {
        spec: { grid },
        flags: `--dim ${dim} --grid ${side}x${side} --axis-order xy --base ${base}`,
        python: `axis = ${call("GridAxis", axis)}
spec = posenc.Grid([axis, axis], channel_order=[1, 0], base=${base})`,
      };
    },
  },

  alibi: {
    title: "ALiBi",
    curveStep: 1 / 4,
    row: "distance",
    column: "head",
    bias: "bias",
    about:
      "What each head adds to an attention score. A key before the query is at a negative distance.",
    write: ({ heads }) => ({
      spec: { alibi: { heads } },
      flags: `--alibi --heads ${heads}`,
      python: `spec = ${call("Alibi", { heads })}`,
    }),
  },

  t5: {
    title: "T5",
    curveStep: 0,
    row: "distance",
    column: "column",
    bias: "bucket",
    about: "The bucket of each distance, which picks a learned bias. Far distances share a bucket.",
    write: ({ stack }) => ({
      spec: { t5Buckets: { stack: `T5_STACK_${stack.toUpperCase()}` } },
      flags: `--t5 --layer-type ${stack}`,
      python: `spec = ${call("T5Buckets", { stack })}`,
    }),
  },
};

/**
 * The fields have the names that both proto JSON and Python take.
 * @type {Record<string, { title: string, python?: string, fields?: (settings: Settings) => object }>}
 */
export const SCALINGS = {
  none: { title: "None" },
  linear: { title: "Linear", python: "LinearScaling", fields: ({ factor }) => ({ factor }) },
  dynamic: {
    title: "Dynamic NTK",
    python: "DynamicScaling",
    fields: ({ factor, trained, start, length }) => ({
      factor,
      max_length: trained,
      seq_len: Math.max(1, start + length),
    }),
  },
  yarn: {
    title: "YaRN",
    python: "YarnScaling",
    fields: ({ factor, trained }) => ({ factor, original_length: trained }),
  },
  llama3: {
    title: "Llama 3",
    python: "Llama3Scaling",
    fields: ({ factor, trained }) => ({
      factor,
      original_length: trained,
      low_freq_factor: 1,
      high_freq_factor: 4,
    }),
  },
};

/**
 * A call of one of the package's classes.
 * @param {string} name
 * @param {object} fields
 */
function call(name, fields) {
  const keywords = Object.entries(fields).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return `posenc.${name}(${keywords.join(", ")})`;
}

/** @param {Settings} settings */
export function tableOf(settings) {
  const { spec, flags, python } = FAMILIES[settings.family].write(settings);
  const isGrid = settings.family === "grid";
  /** @type {Range} */
  const range = isGrid
    ? { start: 0, length: settings.side ** 2 }
    : { start: settings.start, length: settings.length };
  const { start, length } = range;
  const rows = isGrid ? "" : `${start ? ` --start ${start}` : ""} --length ${length}`;
  const positions = start ? `range(${start}, ${start + length})` : `range(${length})`;
  return {
    spec,
    range,
    command: `posenc table ${flags}${rows} -o table.npy`,
    python: `import posenc\n\n${python}\ntable = posenc.table(spec, ${positions})`,
  };
}
