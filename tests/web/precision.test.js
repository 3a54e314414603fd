import assert from "node:assert/strict";

import { assertNear, browserTests, cliTable, lastNumber, python, shell } from "./harness.js";

const test = browserTests();

const ROPE = "--rotary --pairing half --dim 64 --base 500000";

/** Each recipe's largest error in the 128 positions up to `end`, from the CLI and from NumPy. */
function expectedErrors(end) {
  const table = `posenc table ${ROPE} --start ${end - 127} --length 128`;
  shell(`${table} --dtype float64 -o exact.npy && ${table} -o single.npy`);
  shell(`${table} --compatibility transformers-float32 -o usual.npy`);
  const errors = python(`
import json
def bfloat16(x):
    bits = np.asarray(x, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)
def table(positions, frequencies):
    angles = np.outer(positions, frequencies).astype(np.float64)
    return np.stack([np.cos(angles), np.sin(angles)], 1)
positions = np.arange(${end - 127}, ${end + 1}, dtype=np.float32)
frequencies = (500000.0 ** -(np.arange(32) / 32)).astype(np.float32)
tables = {
    "positions in bfloat16": table(bfloat16(positions), frequencies),
    "frequencies in bfloat16": table(positions, bfloat16(frequencies)),
    "float32 throughout": np.load("usual.npy"),
    "posenc, as bfloat16": bfloat16(np.load("single.npy")),
    "posenc, as float32": np.load("single.npy"),
}
print(json.dumps({k: np.abs(t - np.load("exact.npy")).max() for k, t in tables.items()}))`);
  return Object.entries(JSON.parse(errors));
}

test("every recipe's error is the one that the CLI and NumPy give", async (explorer) => {
  await explorer.open("precision?dim=64&base=500000");
  for (const exponent of [9, 17]) {
    const lines = await explorer.read("Largest error by position", 0, exponent - 1);
    await explorer.page.keyboard.press("Enter");
    await explorer.settle();
    assert.equal(lastNumber(lines[0]), 2 ** exponent);
    for (const [recipe, error] of expectedErrors(2 ** exponent)) {
      assertNear(lastNumber(lines.find((line) => line.startsWith(recipe))), error, error / 100);
      assertNear(Number((await explorer.row(recipe))[0]), error, error / 19);
    }
  }
});

test("the close-up shows the exact curve beside the recipe's", async (explorer) => {
  await explorer.open("precision?dim=64&base=500000&position=4096&pair=2");
  await explorer.choose("Recipe to look at", "positions in bfloat16");
  const [place, exact, made] = await explorer.read("One pair, up close", 0, 2);
  assert.equal(place, "position 3,971");
  // Here bfloat16 has only every 16th position.
  const rows = cliTable(`${ROPE} --positions 3971,3968`);
  assert.equal(Math.fround(lastNumber(exact)), rows[0][2]);
  assertNear(lastNumber(made), rows[1][2], 1e-3);
  assertNear(await explorer.value("Where the errors are", 2, 2), rows[1][2] - rows[0][2], 1e-3);
});
