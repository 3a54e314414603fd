import assert from "node:assert/strict";
import { appendFileSync, truncateSync } from "node:fs";

import { TINY_LLAMA, ggufHeader } from "./gguf.js";
import {
  assertIncludes,
  assertNear,
  browserTests,
  lastNumber,
  shell,
  writeFile,
} from "./harness.js";

const test = browserTests();

const LLAMA_3 = {
  model_type: "llama",
  hidden_size: 512,
  num_attention_heads: 8,
  max_position_embeddings: 131072,
  rope_theta: 500000,
  rope_scaling: {
    rope_type: "llama3",
    factor: 8,
    low_freq_factor: 1,
    high_freq_factor: 4,
    original_max_position_embeddings: 8192,
  },
};

const configFile = (config, name = "config.json") => writeFile(name, JSON.stringify(config));

/** Compares the page with `posenc describe --model PATH`. */
async function assertDescribes(explorer, path, flags = "") {
  const { encoding, model } = JSON.parse(shell(`posenc describe --model ${path} ${flags} --json`));
  assert.deepEqual(await explorer.errors(), {});
  const text = await explorer.text();
  for (const words of [encoding?.summary ?? model.summary, ...(model.notes ?? [])]) {
    assertIncludes(text, words);
  }
  const wavelengths = encoding?.waves?.wavelengths;
  assert.equal(await explorer.figure("Wavelengths").isVisible(), wavelengths !== undefined);
  for (const pair of wavelengths ? [1, wavelengths.length - 1] : []) {
    const shown = (await explorer.read("Wavelengths", 0, pair)).slice(1).map(lastNumber);
    const errors = shown.map((value) => Math.abs(value / wavelengths[pair] - 1));
    assertNear(Math.min(...errors), 0, 0.005);
  }
}

test("a type from the catalog is described as the CLI does", async (explorer) => {
  await explorer.open("model");
  for (const [key, name] of [
    ["model_type", "gpt_oss"],
    ["model_type", "bloom"],
    ["model_type", "bert"],
    ["_class_name", "FluxTransformer2DModel"],
  ]) {
    assert.equal(await explorer.page.locator(`datalist [value="${name}"]`).count(), 1);
    await explorer.type("Type of model", name);
    await assertDescribes(explorer, configFile({ [key]: name }));
  }
});

test("the layers and the parts of a model are the CLI's", async (explorer) => {
  await explorer.open("model");
  await explorer.click("gemma3_text");
  const path = configFile({ model_type: "gemma3_text" });
  const { layers } = JSON.parse(shell(`posenc describe --model ${path} --json`)).model;
  assert.equal(layers.length, 2);
  for (const group of layers) {
    const shown = await explorer.read("Layers", 0, group.layers[1]);
    assert.deepEqual(shown, [`layer ${group.layers[1]}`, group.layer_type]);
  }
  await explorer.choose("Part", "sliding_attention");
  await assertDescribes(explorer, path, "--layer-type sliding_attention");
});

test("a dropped config is described, compared and kept in the link", async (explorer) => {
  const { page } = explorer;
  const path = configFile(LLAMA_3);
  await explorer.open("model");
  const dataTransfer = await page.evaluateHandle((config) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([config], "config.json"));
    return transfer;
  }, JSON.stringify(LLAMA_3));
  await page.getByLabel("Or your own").dispatchEvent("drop", { dataTransfer });
  await explorer.settle();
  await explorer.type("Compare with", "mistral");
  await page.waitForURL(/against=mistral/);
  await explorer.open(new URL(page.url()).hash.slice(1));

  await assertDescribes(explorer, path);
  const other = configFile({ model_type: "mistral" }, "other.json");
  const { differences } = JSON.parse(
    shell(`posenc describe --model ${path} --against ${other} --json`),
  ).comparison;
  for (const difference of differences) assertIncludes(await explorer.text(), difference);
});

test("a scaling that depends on the length is described", async (explorer) => {
  const path = configFile({ ...LLAMA_3, rope_scaling: { rope_type: "dynamic", factor: 2 } });
  await explorer.open("model");
  await explorer.give("Or your own", path);
  await assertDescribes(explorer, path, "--seq-len 1");
});

test("the methods for a longer context are those of `posenc extend`", async (explorer) => {
  await explorer.open("model");
  await explorer.type("Times the declared length", "8");
  const path = configFile({ model_type: "llama" });
  const plan = JSON.parse(shell(`posenc extend ${path} --length 16384 --json`));
  const name = (method) => method.replace("EXTENSION_METHOD_", "").toLowerCase();
  assertIncludes(await explorer.text(), `${name(plan.recommended)} recommended`);
  const lines = await explorer.read("How much each method slows each pair", 0, 30);
  assert.equal(lines.length, 1 + plan.methods.length);
  for (const { method, slowdowns, resolution_loss = 0 } of plan.methods) {
    assertNear(
      lastNumber(lines.find((line) => line.startsWith(name(method)))),
      slowdowns[30],
      0.005,
    );
    assertNear(parseFloat((await explorer.row(name(method)))[3]), 100 * resolution_loss, 0.051);
  }
});

test("of a 5 GB GGUF file, little is read and less is sent", async (explorer) => {
  const { page } = explorer;
  const weights = 5e9;
  const vocabulary = Array.from({ length: 150_000 }, (_, i) => `token${i}`);
  const header = ggufHeader(
    { "tokenizer.ggml.tokens": vocabulary, ...TINY_LLAMA },
    {
      weights: { offset: 0, count: weights / 4 },
      "rope_freqs.weight": { offset: weights, count: 4 },
    },
  );
  const path = writeFile("large.gguf", header);
  truncateSync(path, header.length + weights); // A hole, which takes no space.
  appendFileSync(path, Float32Array.of(1, 2, 4, 8));

  await explorer.open("model");
  await page.evaluate(() => {
    const { arrayBuffer } = Blob.prototype;
    window.bytesRead = 0;
    Blob.prototype.arrayBuffer = function () {
      window.bytesRead += this.size;
      return arrayBuffer.call(this);
    };
  });
  const requests = [];
  page.on("request", (request) => requests.push(request));
  await explorer.give("Or your own", path);
  await assertDescribes(explorer, path);

  assertNear(await page.evaluate(() => window.bytesRead), header.length, 2 ** 21);
  assert.ok(requests.length > 0);
  for (const request of requests)
    assert.ok(Number(await request.headerValue("content-length")) < 2000);
});

test("a split GGUF model needs all its files", async (explorer) => {
  const paths = [
    writeFile("m-00001-of-00002.gguf", ggufHeader({ ...TINY_LLAMA, "split.count": 2 })),
    writeFile(
      "m-00002-of-00002.gguf",
      ggufHeader({ "split.count": 2 }, { "rope_freqs.weight": { offset: 0, count: 4 } }),
    ),
  ];
  appendFileSync(paths[1], Float32Array.of(1, 3, 5, 7));
  await explorer.open("model");
  await explorer.give("Or your own", paths[0]);
  assertIncludes((await explorer.errors())["Or your own"], "all 2 files");
  await explorer.give("Or your own", paths);
  await assertDescribes(explorer, paths[0]);
});

test("a file that is no model gets an error beside its field", async (explorer) => {
  await explorer.open("model");
  for (const [name, content, words] of [
    ["cut.gguf", ggufHeader(TINY_LLAMA).subarray(0, 100), "ends inside its header"],
    ["text.gguf", "not a model at all", 'does not begin with "GGUF"'],
    ["empty.json", "", "is empty"],
    ["broken.json", "{", "JSON"],
    ["weights.bin", Buffer.alloc(2 ** 21 + 1), "at most 2 MiB"],
  ]) {
    await explorer.give("Or your own", writeFile(name, content));
    const errors = await explorer.errors();
    assert.deepEqual(Object.keys(errors), ["Or your own"]);
    assertIncludes(errors["Or your own"], words);
  }
  await explorer.type("Type of model", "lama");
  assertIncludes((await explorer.errors())["Type of model"], "lama");
  await explorer.type("Type of model", "aya_vision");
  assertIncludes((await explorer.errors())["Type of model"], "drop its config");
});
