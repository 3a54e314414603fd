// The Model view: a model's encoding, another model's beside it, and ways to a longer context.

/** @import { Engine } from "../lib/engine.js" */
/** @import { Address } from "../lib/form.js" */
/** @import { Comparison, Description, Extension, Model, Spec } from "../schema.js" */
/** @import { Picked } from "./model-picker.js" */

import { Figure } from "../charts/figure.js";
import { lines } from "../charts/lines.js";
import { strip } from "../charts/strip.js";
import { sequence } from "../lib/arrays.js";
import { doublings, menu, slider } from "../lib/controls.js";
import { Snippet, bullets, button, card, div, el, intro, table } from "../lib/dom.js";
import { Form, blame } from "../lib/form.js";
import { enumWord, rounded, runs, whole } from "../lib/format.js";
import { Catalog, ModelPicker } from "./model-picker.js";

const DEFAULTS = { model: "llama", file: "", part: "", against: "", againstFile: "", times: 4 };

/** @typedef {typeof DEFAULTS} Settings */
/** @typedef {ModelPicker<Settings>} Picker */

const EXAMPLES = ["llama", "gemma3_text", "gpt_oss", "smollm3", "bloom", "bert"];

/** @type {Record<string, string>} */
const KINDS = {
  none: "No position encoding",
  rotary: "RoPE (rotary position embedding)",
  sinusoidal: "Sinusoidal",
  alibi: "ALiBi",
  relative: "Relative positions",
  learned: "A learned table",
  convolutional: "A convolution",
};

/** @param {Address} address */
export function modelView(address) {
  const form = new Form(DEFAULTS, address);
  const catalog = new Catalog();
  const first = new ModelPicker(
    form,
    catalog,
    { type: "model", file: "file" },
    { type: "Type of model", file: "Or your own" },
    { part: "" },
  );
  const second = new ModelPicker(
    form,
    catalog,
    { type: "against", file: "againstFile" },
    { type: "Compare with", file: "Or with your own" },
  );
  const examples = EXAMPLES.map((model) =>
    button(model, () => form.set({ model, file: "", part: "" })),
  );
  first.typeField.append(div("actions", ...examples));

  const parts = { ...menu({}), problem: undefined }; // The engine knows the choices.
  const partField = div("", form.field("part", "Part", parts));
  partField.hidden = true;
  const offerParts = (/** @type {string[]} */ names) => {
    parts.offer({ "": "Default", ...Object.fromEntries(names.map((name) => [name, name])) });
    partField.hidden = names.length < 2;
  };

  const controls = div(
    "panel",
    first.typeField,
    first.fileField,
    partField,
    el("hr"),
    second.typeField,
    second.fileField,
    catalog.suggestions,
  );
  const results = div(
    "results",
    encodingSection(form, catalog, [first, second], offerParts),
    extensionSection(form, first),
  );
  return div(
    "view",
    intro(
      "What a model uses",
      "Pick a type of model, or drop your own. Of a GGUF file, only the header is read, however large it is.",
    ),
    div("columns", controls, results),
  );
}

/**
 * A spec that lacks only the size of the input gets one, as in `posenc describe`.
 * @param {Spec} spec
 */
function withLength(spec) {
  const complete = structuredClone(spec);
  const scaling = complete.rotary?.dynamic ?? complete.rotary?.longrope;
  if (scaling) scaling.seqLen = 1;
  for (const axis of complete.grid?.axes ?? []) if (axis.normalize) axis.length ??= 1;
  return complete;
}

/**
 * Adds the description of the model's spec, and of each group of layers.
 * @param {Picked} picked
 * @param {Engine} engine
 */
async function describeModel(picked, engine) {
  const groups = picked.model.layers ?? [];
  const [description, ...ofGroups] = await Promise.all(
    [picked.model, ...groups].map(({ spec }) => spec && engine.describe(withLength(spec))),
  );
  const layers = groups.map(({ layers, layerType, spec }, i) => ({
    layers,
    name: spec ? layerType || (groups.length > 1 ? "with encoding" : "all") : "no encoding",
    description: ofGroups[i],
  }));
  return { ...picked, description, layers };
}

/** @typedef {Awaited<ReturnType<typeof describeModel>>} Described */

/**
 * @param {Form<Settings>} form
 * @param {Catalog} catalog
 * @param {[Picker, Picker]} pickers
 * @param {(names: string[]) => void} offerParts
 */
function encodingSection(form, catalog, [first, second], offerParts) {
  const words = div("results");
  const waves = new Figure("Wavelengths");
  const layers = new Figure("Layers");
  const region = div("results", words, waves.element, layers.element);
  return form.watch(
    ["model", "file", "part", "against", "againstFile"],
    region,
    async (values, engine) => {
      await catalog.load(engine);
      const picked = await first.resolve(values, engine, values.part);
      const other = picked && (await second.resolve(values, engine));
      const [one, two, comparison] = await Promise.all([
        picked && describeModel(picked, engine),
        other && describeModel(other, engine),
        other &&
          blame(
            other.isFile ? "againstFile" : "against",
            engine.call("EncodingService/CompareModels", {
              model: picked.request,
              against: other.request,
            }),
          ),
      ]);

      offerParts(one?.model.layerTypes ?? []);
      words.replaceChildren(
        one ? modelCard(one) : div("card empty", "Pick a type of model, or drop a file."),
      );
      if (one && two && comparison) words.append(comparisonCard(one, two, comparison));
      showWavelengths(waves, one && two ? [one, two] : one ? [one] : []);
      const groups = one?.layers ?? [];
      const inWords = groups.map(
        ({ layers, description }) =>
          `Layers ${runs(layers)}: ${description?.summary ?? "no position encoding."}`,
      );
      layers.show(
        groups.length ? strip(groups) : null,
        groups.length > 1 ? inWords.join("\n") : "Every layer has the same encoding.",
      );
    },
  );
}

/** @param {Described} described */
function modelCard({ name, model, description, isFile }) {
  const facts = Object.entries({
    Encoding: KINDS[enumWord(model.kind ?? "", "ENCODING_KIND_")],
    Type: isFile && model.modelType,
    "Declared length": model.maxLength && whole(Number(model.maxLength)),
    "Softmax scale": model.softmaxScale && rounded(model.softmaxScale, 4),
    "Embedding scale": model.embeddingScale && rounded(model.embeddingScale, 4),
  }).flatMap(([term, value]) => (value ? [div("", el("dt", {}, term), el("dd", {}, value))] : []));
  const settings = [
    ...(model.keysRead ?? []).map(({ key, value }) => [key, value, "the config"]),
    ...(model.defaultsApplied ?? []).map(({ key, value }) => [key, value, "a default"]),
  ];
  return card(
    name,
    el("dl", { className: "facts" }, ...facts),
    ...[model.summary, description?.summary].flatMap((text) => (text ? [el("p", {}, text)] : [])),
    ...(model.warnings ?? []).map((text) => el("p", { className: "warning" }, text)),
    bullets([
      ...(model.tensors ?? []).map(
        ({ name, shape }) => `Tensor ${name} ${shape ? `[${shape.join(", ")}]` : ""}`,
      ),
      ...(model.notes ?? []),
      ...(isFile
        ? []
        : [
            "These are the type's defaults. A published model may differ, so drop its config to be sure.",
          ]),
    ]),
    el(
      "details",
      {},
      el("summary", {}, "The settings that decide this"),
      table(["Key", "Value", "From"], settings),
    ),
  );
}

/**
 * @param {Described} one
 * @param {Described} two
 * @param {Comparison} comparison
 */
function comparisonCard(one, two, { same, differences = [], notes = [] }) {
  return card(
    `${one.name} and ${two.name} have ${same ? "the same encoding" : "different encodings"}`,
    bullets([...differences, ...notes]),
  );
}

/**
 * The lengths to draw across a model's wavelengths.
 * @param {Model} model
 */
function lengthsOf({ spec, maxLength }) {
  const { yarn, llama3, longrope } = spec?.rotary ?? {};
  const trained = Number((yarn ?? llama3 ?? longrope)?.originalLength ?? maxLength);
  const lengths = {
    "trained length": trained,
    "extended length": Number(maxLength) > trained && Number(maxLength),
  };
  return Object.entries(lengths).flatMap(([kind, y]) => (y ? [{ y, kind }] : []));
}

/**
 * One series for the model, or if its layers differ, one for each kind of layer.
 * @param {Described} described
 */
function wavelengthsOf({ name, description, layers }) {
  const differ = new Set(layers.flatMap((group) => group.description?.summary ?? [])).size > 1;
  /** @type {{ name: string, description?: Description }[]} */
  const sources = differ
    ? layers.map((group) => ({ ...group, name: `${name}, ${group.name}` }))
    : [
        {
          name,
          description: description ?? layers.find((group) => group.description)?.description,
        },
      ];
  return sources.flatMap(({ name, description }) => {
    const values = description?.waves?.wavelengths?.map(Number);
    return values ? [{ name, values }] : [];
  });
}

/**
 * @param {Figure} figure
 * @param {Described[]} models
 */
function showWavelengths(figure, models) {
  const series = models.flatMap(wavelengthsOf);
  const withWaves = models.filter((each) => wavelengthsOf(each).length);
  const rules = withWaves.flatMap(({ name, model }) =>
    lengthsOf(model).map(({ y, kind }) => ({
      y,
      text: `${withWaves.length > 1 ? `${name}: ` : ""}${kind} ${whole(y)}`,
    })),
  );
  const xs = sequence(Math.max(0, ...series.map(({ values }) => values.length)));
  const y = { label: "positions for a full turn", log: true };
  figure.show(
    series.length
      ? lines({ xs, x: { label: "pair" }, y, series, rules, dots: true, height: 320 })
      : null,
    "How many positions each pair of channels takes to turn once, for a short input. The lengths " +
      "are those that the config declares. Without scaling, a pair above the trained length never " +
      "made a full turn in training, so a longer input shows it angles that it has not seen.",
  );
}

/**
 * @param {Form<Settings>} form
 * @param {Picker} picker
 */
function extensionSection(form, picker) {
  const field = form.field(
    "times",
    "Times the declared length",
    slider(doublings(1, 64).slice(1), { min: 1, max: 4096 }),
  );
  const words = div("stack");
  const slowdowns = new Figure("How much each method slows each pair");
  const longer = card("A longer context", field, words);
  longer.hidden = true;
  const region = div("results", longer, slowdowns.element);
  return form.watch(["model", "file", "times"], region, async (values, engine) => {
    const picked = await picker.resolve(values, engine);
    const declared =
      picked?.model.format === "CONFIG_FORMAT_TRANSFORMERS" && Number(picked.model.maxLength);
    longer.hidden = !declared;
    if (!picked || !declared) return slowdowns.show(null);

    const length = Math.ceil(declared * values.times);
    const request = { configJson: picked.request.configJson, length };
    // That a model cannot be extended is an answer too.
    /** @type {Extension} */
    const plan = await engine.call("EncodingService/PlanExtension", request).catch((error) => {
      engine.signal?.throwIfAborted();
      return { summary: `No plan: ${error.message}.` };
    });
    words.replaceChildren(
      el(
        "p",
        {},
        `From ${whole(declared)} to ${whole(length)} tokens. ${plan.summary} ${plan.fineTuning ?? ""}`,
      ),
    );
    if (plan.methods) words.append(methodTable(plan));
    if (plan.fineTuning) {
      const command = new Snippet("the command");
      command.show(`posenc extend MODEL --length ${length} -o longer`);
      words.append(command.element);
    }

    const series = (plan.methods ?? []).flatMap(({ method, slowdowns: values }) =>
      values ? [{ name: methodName(method), values }] : [],
    );
    const xs = sequence(series[0]?.values.length ?? 0);
    slowdowns.show(
      series.length
        ? lines({
            xs,
            x: { label: "pair" },
            y: { label: "times slower", log: true },
            series,
            height: 300,
          })
        : null,
      "The fast pairs, on the left, tell neighbours apart. A good method leaves them, and slows the others.",
    );
  });
}

/** @param {string} method */
function methodName(method) {
  return enumWord(method, "EXTENSION_METHOD_");
}

/** @param {Extension} plan */
function methodTable({ methods = [], recommended }) {
  const rows = methods.map((each) => {
    const name = el("span", {}, methodName(each.method));
    if (each.method === recommended)
      name.append(" ", el("span", { className: "badge ok" }, "recommended"));
    if (!each.slowdowns) return [name, each.refusal ?? ""];
    return [
      name,
      runs(each.changedPairs ?? []) || "none",
      `${rounded(Math.max(...each.slowdowns))}×`,
      runs(each.unseenPairs ?? []) || "none",
      `${(100 * (each.resolutionLoss ?? 0)).toFixed(1)}%`,
      rounded(each.amplitude ?? 0),
    ];
  });
  return table(
    [
      "Method",
      "Pairs changed",
      "Slowed up to",
      "Pairs past training",
      "Resolution lost",
      "Amplitude",
    ],
    rows,
  );
}
