import assert from "node:assert/strict";

import { assertNear, browserTests, cliTable, lastNumber, python, shell } from "./harness.js";

const test = browserTests();

/** Compares the corners and an inner cell of the heatmap with `rows`, bit for bit. */
async function assertShows(explorer, rows) {
  const [lastRow, lastColumn] = [rows.length - 1, rows[0].length - 1];
  for (const [row, column] of [
    [0, 0],
    [1, lastColumn >> 1],
    [lastRow, lastColumn],
  ]) {
    const shown = await explorer.value("The table", row, column);
    assert.equal(Math.fround(shown), rows[row][column] + 0, `row ${row}, column ${column}`);
  }
}

const rope = (scaling) =>
  `--length 21 --spec '{"rotary": {"head_dim": 12, "pairing": "PAIRING_HALF", ${scaling}}}'`;
const scaled = "family=rope&dim=12&length=21&factor=3&trained=16&scaling";

for (const [settings, flags] of Object.entries({
  "dim=11&length=21&base=500&layout=cos_sin&scale=0.5&start=-3":
    "--dim 11 --length 21 --base 500 --layout cos-sin --position-scale 0.5 --start -3",
  "family=rope&dim=12&length=21": "--rotary --dim 12 --pairing half --length 21",
  [`${scaled}=linear`]: rope('"linear": {"factor": 3}'),
  [`${scaled}=dynamic`]: rope('"dynamic": {"factor": 3, "max_length": 16}'),
  [`${scaled}=yarn`]: rope('"yarn": {"factor": 3, "original_length": 16}'),
  [`${scaled}=llama3`]: rope(
    '"llama3": {"factor": 3, "original_length": 16, "low_freq_factor": 1, "high_freq_factor": 4}',
  ),
  "family=grid&dim=12&side=4": "--dim 12 --grid 4x4 --axis-order xy",
  "family=alibi&heads=6&start=-20&length=20": "--alibi --heads 6 --start -20 --length 20",
  "family=t5&stack=decoder&start=-40&length=21":
    "--t5 --layer-type decoder --start -40 --length 21",
})) {
  test(`the page, its download, its command and its Python agree with: ${flags}`, async (explorer) => {
    const expected = cliTable(flags);
    await explorer.open(`encoding?${settings}`);
    await assertShows(explorer, expected);

    await explorer.download("Download .npy");
    shell(await explorer.copy("Copy the command"));
    python(`${await explorer.copy("Copy the Python")}
for other in table, np.load("table.npy"), np.load("saved-table.npy"):
    np.testing.assert_array_equal(other, np.load("cli.npy"))`);
  });
}

test("the sliders, the family and the jump to 10^9 change the table", async (explorer) => {
  await explorer.open("encoding?dim=8&length=8");
  for (const name of ["Width", "Base", "Length"]) await explorer.slider(name).press("ArrowRight");
  await explorer.click("10⁹");
  await assertShows(explorer, cliTable("--dim 12 --base 15000 --length 10 --start 1e9"));
  assert.equal((await explorer.read("The table", 2, 3))[0], "position 1,000,000,002, channel 3");

  await explorer.click("RoPE", "radio");
  await assertShows(
    explorer,
    cliTable("--rotary --pairing half --dim 12 --base 15000 --length 10"),
  );
  const saved = await explorer.download("Download .safetensors");
  assert.match(
    shell(`posenc diagnose ${saved} --rotary --pairing half --dim 12 --base 15000`),
    /^ok/i,
  );
});

test("the curves and the similarities are those of the table", async (explorer) => {
  const rows = cliTable("--dim 32 --length 300");
  await explorer.open("encoding?dim=32&length=300&channels=3,17");
  const [place, ...values] = await explorer.read("Single channels", 0, 25);
  assert.equal(place, "position 25");
  assert.deepEqual(values.map(lastNumber).map(Math.fround), [rows[25][3], rows[25][17]]);

  const [pair, similarity] = await explorer.read("Similarity of positions", 2, 11);
  assert.equal(pair, "position 6, position 33");
  const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
  assertNear(Number(similarity), dot(rows[6], rows[33]) / dot(rows[6], rows[6]), 1e-6);
});

test("the pointer reads a value, picks a curve and zooms", async (explorer) => {
  const { page } = explorer;
  const rows = cliTable("--dim 128 --length 128");
  // The fonts decide which channel is under the pointer, but it is neither of these.
  await explorer.open("encoding?channels=0,127");
  const box = await explorer.figure("The table").locator(".plot").boundingBox();
  const pointAt = async (across, down) => {
    await page.mouse.move(box.x + across * box.width, box.y + down * box.height);
    const [place, value] = await explorer.readout("The table");
    const [row, column] = place.match(/\d+/g).map(Number);
    assert.equal(Math.fround(value), rows[row][column]);
    return { row, column, place };
  };

  const first = await pointAt(0.3, 0.2);
  for (const curves of [`0, ${first.column}, 127`, "0, 127"]) {
    await page.mouse.down();
    await page.mouse.up();
    await explorer.settle();
    assert.equal(await page.getByLabel("Curves to draw").inputValue(), curves);
  }

  await page.mouse.down();
  const last = await pointAt(0.5, 0.4);
  await page.mouse.up();
  await explorer.settle();
  assert.ok(last.row > first.row && last.column > first.column);
  assert.equal((await explorer.read("The table", 0, 0))[0], first.place);
  await page.keyboard.press("End");
  assert.equal((await explorer.readout("The table"))[0], last.place);
  await pointAt(0.4, 0.6);

  await explorer.click("Zoom out");
  await explorer.read("The table", 100, 0);
  await explorer.click("Zoom in");
  assert.equal((await explorer.read("The table", 0, 0))[0], "position 64, channel 0");
});

test("the heatmap's colours follow the values, and fast waves fade evenly", async (explorer) => {
  /** The colour at the cursor, and at the pixels below it. */
  const colours = async (row, column, count) => {
    await explorer.read("The table", row, column);
    return explorer.figure("The table").evaluate((figure, count) => {
      const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = figure.querySelector(".marker");
      const [x, y] = [offsetLeft + offsetWidth / 2, offsetTop + offsetHeight / 2];
      const { data } = figure.querySelector("canvas").getContext("2d").getImageData(x, y, 1, count);
      return Array.from({ length: count }, (_, i) => data[4 * i] - data[4 * i + 2]);
    }, count);
  };
  // These are red minus blue. Channel 0 is sin(position).
  await explorer.open("encoding?dim=4&length=8");
  assertNear((await colours(0, 0, 1))[0], 0, 15);
  assert.ok((await colours(2, 0, 1))[0] > 100);
  assert.ok((await colours(5, 0, 1))[0] < -100);

  await explorer.open("encoding?dim=4&length=2048");
  for (const colour of await colours(50, 0, 200)) assertNear(colour, 0, 30);
});
