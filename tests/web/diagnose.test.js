import assert from "node:assert/strict";
import { join } from "node:path";

import {
  assertIncludes,
  assertNear,
  browserTests,
  folder,
  python,
  shell,
  writeFile,
} from "./harness.js";

const test = browserTests();

const ROPE = "--rotary --pairing half --dim 64";

/** Compares the page with `posenc diagnose ARGUMENTS`, which must find `codes`. */
async function assertFinds(explorer, codes, cliArguments) {
  const answer = JSON.parse(shell(`posenc diagnose ${cliArguments} --json`));
  assert.deepEqual(await explorer.errors(), {});
  assert.deepEqual(await explorer.page.locator(".finding code").allInnerTexts(), codes);
  assertIncludes(await explorer.text(), answer.summary);
}

for (const [title, codes, flags] of [
  ["Positions in bfloat16", ["position_collision"], ROPE],
  ["A cast model", ["rounded_frequencies"], ROPE],
  ["Wrong base", ["wrong_frequencies"], `${ROPE} --base 500000`],
  ["Off by one", ["position_offset"], "--dim 64"],
  ["Wrong layout", ["wrong_layout"], "--dim 64"],
  ["Nothing wrong", [], "--dim 64"],
]) {
  test(`the example "${title}" gets the CLI's findings`, async (explorer) => {
    await explorer.open("diagnose");
    await explorer.click(title, "radio");
    await assertFinds(explorer, codes, `${await explorer.download("Download")} ${flags}`);
  });
}

test("the map shows where a dump's one bad value is", async (explorer) => {
  shell("posenc table --dim 16 --length 40 --base 500 --start 7 -o good.npy");
  python("t = np.load('good.npy'); t[21, 5] += 0.25; np.save('bad.npy', t)");
  await explorer.open("diagnose");
  await explorer.give("Or your own dump", join(folder, "bad.npy"));
  await explorer.choose("It should be", "Sinusoidal");
  for (const [label, text] of Object.entries({ Width: "16", Base: "500", "First position": "7" })) {
    await explorer.type(label, text);
  }
  await assertFinds(explorer, ["corrupt_values"], "bad.npy --dim 16 --base 500 --start 7");
  assert.deepEqual(await explorer.read("Where the errors are", 21, 5), [
    "row 21, channel 5",
    "error 0.25",
  ]);
  assertNear(await explorer.value("Where the errors are", 21, 6), 0, 1e-7);

  await explorer.choose("A second file", "A table to compare with");
  assert.deepEqual(Object.keys(await explorer.errors()), ["That file"]);
  await explorer.give("That file", join(folder, "good.npy"));
  await assertFinds(explorer, ["corrupt_values"], "bad.npy --against good.npy --start 7");
});

test("embeddings are checked against those from before", async (explorer) => {
  python("np.save('x.npy', np.random.default_rng(1).normal(size=(2, 30, 16)).astype('f4'))");
  shell("posenc encode x.npy -o once.npy && posenc encode once.npy -o twice.npy");
  await explorer.open(`diagnose?example=&role=before&expect=spec&spec={"sinusoidal":{"dim":16}}`);
  await explorer.give("Or your own dump", join(folder, "twice.npy"));
  await explorer.give("That file", join(folder, "x.npy"));
  await assertFinds(explorer, ["applied_twice"], "twice.npy --before x.npy --dim 16");
});

test("the second file's tensor can be named, even in the same file", async (explorer) => {
  python("np.save('x.npy', np.random.default_rng(1).normal(size=(2, 30, 16)).astype('f4'))");
  shell("posenc encode x.npy -o once.npy && posenc encode once.npy -o twice.npy");
  python("np.savez('run.npz', x=np.load('x.npy'), y=np.load('twice.npy'))");
  await explorer.open("diagnose?example=&role=before&expect=sinusoidal&dim=16");
  await explorer.give("Or your own dump", join(folder, "run.npz"));
  await explorer.give("That file", join(folder, "run.npz"));
  assert.deepEqual(Object.keys(await explorer.errors()), ["Or your own dump"]);
  await explorer.type("Tensor", "y");
  assert.deepEqual(Object.keys(await explorer.errors()), ["That file"]);
  await explorer.type("Its tensor", "x");
  await assertFinds(explorer, ["applied_twice"], "twice.npy --before x.npy --dim 16");

  await explorer.give("That file", join(folder, "x.npy"));
  await assertFinds(explorer, ["applied_twice"], "twice.npy --before x.npy --dim 16");
});

test("a CSV file and one tensor of several are identified", async (explorer) => {
  shell("posenc table --dim 8 --length 50 --base 300 -o table.csv");
  python("np.savez('both.npz', a=np.ones((3, 3)), b=np.loadtxt('table.csv', delimiter=','))");
  await explorer.open("diagnose");
  await explorer.give("Or your own dump", join(folder, "table.csv"));
  await assertFinds(explorer, [], "table.csv");

  await explorer.give("Or your own dump", join(folder, "both.npz"));
  assert.deepEqual(Object.keys(await explorer.errors()), ["Or your own dump"]);
  await explorer.type("Tensor", "b");
  await assertFinds(explorer, [], "both.npz --tensor b");

  await explorer.give("Or your own dump", writeFile("junk.npy", "not an array"));
  assertIncludes((await explorer.errors())["Or your own dump"], "junk.npy");
});
