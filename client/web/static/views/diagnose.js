// The Diagnose view: what is wrong with a dump, beside a map of its errors.

/** @import { Engine } from "../lib/engine.js" */
/** @import { Address } from "../lib/form.js" */
/** @import { Diagnosis, ErrorMap } from "../schema.js" */

import { Figure } from "../charts/figure.js";
import { heatmap } from "../charts/heatmap.js";
import { keepLargest } from "../charts/resample.js";
import { clamp, largestMagnitude } from "../lib/arrays.js";
import { chips, dropZone, menu, numberBox, textBox } from "../lib/controls.js";
import { bullets, button, div, el, intro, saveFile } from "../lib/dom.js";
import { FieldError, Form, blame } from "../lib/form.js";
import { enumWord, rounded, whole } from "../lib/format.js";
import { EXAMPLES } from "./examples.js";

const DEFAULTS = {
  example: "positions",
  dump: /** @type {File | null} */ (null),
  tensor: "",
  expect: "unknown",
  dim: 64,
  base: 10000,
  pairing: "half",
  spec: "",
  start: 0,
  role: "none",
  second: /** @type {File | null} */ (null),
  secondTensor: "",
  axis: -2,
};

/** @typedef {typeof DEFAULTS} Settings */

const MAX_UPLOAD_BYTES = 2 ** 30;

/** @type {Record<string, string>} */
const VERDICTS = {
  ok: "Nothing is wrong",
  fault: "Something is wrong",
  unknown: "Not enough evidence",
};

/** @param {Address} address */
export function diagnoseView(address) {
  const form = new Form(DEFAULTS, address);
  const findings = el("section", { className: "card findings", ariaLive: "polite" });
  const map = new Figure("Where the errors are");
  const gallery = div("gallery", findings, map.element);
  const results = div("results", gallery);

  const keys = /** @type {(keyof Settings)[]} */ (Object.keys(DEFAULTS));
  form.watch(keys, results, async (settings, engine) => {
    const answer = await (settings.dump
      ? diagnoseDump(settings, settings.dump, engine)
      : diagnoseExample(settings.example, engine));
    const { spec, errorMap } = answer?.diagnosis ?? {};
    const expected = spec && (await engine.describe(spec)).summary;

    findings.replaceChildren(
      ...(answer
        ? report(answer.diagnosis, answer.source, expected)
        : [div("empty", "Drop a dump, or try an example.")]),
    );
    gallery.classList.toggle("halves", Boolean(errorMap));
    map.show(
      errorMap ? errorChart(errorMap) : null,
      "The difference from what the dump should be. A cell shows the largest error under it.",
    );
  });

  return div(
    "view",
    intro(
      "Find a positional bug",
      "Save your table or your embeddings from any language, and drop the file here. The server keeps nothing.",
    ),
    div("columns", controls(form), results),
  );
}

/** @param {Form<Settings>} form */
function controls(form) {
  const zone = (/** @type {string} */ prompt) =>
    dropZone({
      prompt,
      empty: /** @type {File | null} */ (null),
      read: ([file]) => file,
      nameOf: (file) => file?.name ?? "",
    });
  const tensorBox = () => textBox({ placeholder: "if the file has several" });
  const hasNames = (/** @type {File | null} */ file) =>
    /\.(npz|safetensors)$/i.test(file?.name ?? "");
  const titles = Object.fromEntries(
    Object.entries(EXAMPLES).map(([key, { title }]) => [key, title]),
  );
  const examples = chips("example", titles);
  const checkExample = examples.problem;
  examples.problem = (value) => (value && checkExample?.(value)) ?? "";

  const own = (/** @type {Settings} */ { example, dump }) => dump !== null || !example;
  const takesSpec = (/** @type {Settings} */ s) => own(s) && s.role !== "against";
  const takesSecond = (/** @type {Settings} */ s) => own(s) && s.role !== "none";
  /** @param {string[]} names */
  const expecting =
    (...names) =>
    (/** @type {Settings} */ s) =>
      takesSpec(s) && names.includes(s.expect);
  const waves = expecting("sinusoidal", "rope");
  const expectations = {
    unknown: "Work it out",
    sinusoidal: "Sinusoidal",
    rope: "RoPE",
    spec: "A spec, as JSON",
  };
  const roles = {
    none: "None",
    against: "A table to compare with",
    before: "Embeddings, before",
    sines: "Its sines",
  };

  return div(
    "panel",
    form.field("example", "Try a broken example", examples, { resets: { dump: null } }),
    form.field(
      "dump",
      "Or your own dump",
      zone("Drop a .npy, .npz, .safetensors or .csv file, or choose one"),
      {
        resets: { example: "", tensor: "" },
      },
    ),
    form.field("tensor", "Tensor", tensorBox(), { when: ({ dump }) => hasNames(dump) }),
    form.field("expect", "It should be", menu(expectations), { when: takesSpec }),
    form.field("dim", "Width", numberBox({ integer: true, min: 1, max: 65536 }), {
      when: waves,
      names: ["dim", "head_dim", "rotary_dim"],
    }),
    form.field("base", "Base", numberBox({}), { when: waves, names: ["base"] }),
    form.field("pairing", "Pairing", menu({ half: "Half", interleaved: "Interleaved" }), {
      when: expecting("rope"),
    }),
    form.field("spec", "Spec", textBox({ placeholder: '{"alibi": {"heads": 8}}' }), {
      when: expecting("spec"),
    }),
    form.field("start", "First position", numberBox({ integer: true }), {
      when: own,
      names: ["positions", "range"],
    }),
    form.field("role", "A second file", menu(roles), { when: own }),
    form.field("second", "That file", zone("Drop it here, or choose it"), {
      when: takesSecond,
      resets: { secondTensor: "" },
    }),
    form.field("secondTensor", "Its tensor", tensorBox(), {
      when: (s) => takesSecond(s) && hasNames(s.second),
    }),
    form.field("axis", "Sequence axis", numberBox({ integer: true, min: -4, max: 3 }), {
      when: (s) => own(s) && s.role === "before",
      names: ["seq_axis"],
    }),
  );
}

/** @param {Settings} settings */
function expectedSpec({ expect, role, dim, base, pairing, spec }) {
  if (expect === "unknown" || role === "against") return undefined;
  if (expect === "sinusoidal") return { sinusoidal: { dim, base } };
  if (expect === "rope")
    return { rotary: { headDim: dim, base, pairing: `PAIRING_${pairing.toUpperCase()}` } };
  try {
    return JSON.parse(spec);
  } catch {
    throw new FieldError("spec", "Enter a spec as JSON, as `posenc --spec` takes it.");
  }
}

/**
 * @param {Settings} settings
 * @param {File} file
 * @param {Engine} engine
 */
async function diagnoseDump(settings, file, engine) {
  const { role, start, tensor, secondTensor, axis } = settings;
  const second = role === "none" ? null : settings.second;
  if (role !== "none" && !second) throw new FieldError("second", "Add this file to go on.");
  if (file.size + (second?.size ?? 0) > MAX_UPLOAD_BYTES) {
    throw new FieldError("dump", "The files may have at most 1 GiB in all. Save fewer rows.");
  }
  const spec = expectedSpec(settings);
  if (settings.expect === "spec" && spec !== undefined) await blame("spec", engine.describe(spec));
  const header = {
    spec,
    positions: start ? { range: { start } } : undefined,
    seqAxis: role === "before" && axis !== DEFAULTS.axis ? axis : undefined,
    wantErrorMap: true,
  };
  const diagnosis = await engine
    .diagnose(header, { tensor, file, [role]: second, [`${role}-tensor`]: second && secondTensor })
    .catch((error) => {
      if (/^(spec|positions|seq_axis)\b/.test(error.message)) throw error;
      // One file may be given twice, and the server reads the dump first.
      const isSecond =
        second && error.message.includes(second.name) && (second.name !== file.name || tensor);
      throw new FieldError(isSecond ? "second" : "dump", error.message);
    });
  return { diagnosis, source: el("p", { className: "hint" }, file.name) };
}

/**
 * @param {string} name
 * @param {Engine} engine
 */
async function diagnoseExample(name, engine) {
  if (!name) return null;
  const { story, spec, make } = EXAMPLES[name];
  const file = await make(engine);
  const diagnosis = await engine.diagnose({ spec, wantErrorMap: true }, { file });
  const download = button("Download", () => saveFile(file, `${name}.npy`));
  return { diagnosis, source: div("source", el("p", { className: "hint" }, story), download) };
}

/**
 * @param {Diagnosis} diagnosis
 * @param {HTMLElement} source Says where the dump came from.
 * @param {string} [expected] The spec that it was compared with, in words.
 */
function report({ verdict, summary, findings = [], notes = [] }, source, expected) {
  const word = enumWord(verdict, "VERDICT_");
  const items = findings.map(({ code, message }) =>
    div("finding", el("code", {}, enumWord(code, "FINDING_CODE_")), el("p", {}, message)),
  );
  return [
    el("h2", {}, el("span", { className: `badge ${word}` }, word), " ", VERDICTS[word]),
    source,
    ...(items.length ? items : [el("p", {}, summary)]),
    bullets(notes),
    ...(expected
      ? [el("details", {}, el("summary", {}, "What it was compared with"), el("p", {}, expected))]
      : []),
  ];
}

/** @param {ErrorMap} map */
function errorChart(map) {
  const [rowStep, channelStep] = [Number(map.rowsPerCell), Number(map.channelsPerCell)];
  const columns = Math.ceil(Number(map.channels) / channelStep);
  const values = Float32Array.from(map.errors, Number);
  // Rounding alone should look like nothing, so the scale never ends below this.
  const to = Math.max(largestMagnitude(values), 1e-3);
  /** @type {(noun: string, cell: number, step: number, count: string) => string} */
  const span = (noun, cell, step, count) => {
    const [first, last] = [cell * step, Math.min((cell + 1) * step, Number(count)) - 1];
    return first === last ? `${noun} ${whole(first)}` : `${noun}s ${whole(first)}–${whole(last)}`;
  };
  return heatmap({
    matrix: { rows: values.length / columns, columns, values },
    rows: { label: "row", first: (rowStep - 1) / 2, step: rowStep },
    columns: { label: "channel", first: (channelStep - 1) / 2, step: channelStep },
    scale: { label: "error", from: to / 1e4, to, log: true },
    height: (width) => clamp(width, 300, 440),
    resample: keepLargest,
    describe: ({ row, column }, error) => [
      `${span("row", row, rowStep, map.rows)}, ${span("channel", column, channelStep, map.channels)}`,
      Number.isFinite(error) ? `error ${rounded(error)}` : "not a finite number",
    ],
  });
}
