import assert from "node:assert/strict";

import { assertNear, browserTests, cliTable, lastNumber, python, shell } from "./harness.js";

const test = browserTests();

test("a sentence's sum is its embeddings plus the CLI's table, also after a swap", async (explorer) => {
  const table = cliTable("--dim 16 --base 100 --length 3");
  const column = async (figure) => {
    const values = [];
    for (const row of [0, 1, 2]) values.push(Math.fround(await explorer.value(figure, row, 5)));
    return values;
  };
  const checkedEmbeddings = async () => {
    const embeddings = await column("Embeddings (illustration)");
    assert.deepEqual(
      await column("Encoding"),
      table.map((row) => row[5]),
    );
    const sums = embeddings.map((value, row) => Math.fround(value + table[row][5]));
    assert.deepEqual(await column("Their sum"), sums);
    return embeddings;
  };

  await explorer.open("why");
  await explorer.type("Sentence", "dog bites man");
  const before = await checkedEmbeddings();
  assert.equal(new Set(before).size, 3);

  await explorer.click("dog");
  await explorer.click("man");
  assert.equal(await explorer.page.getByLabel("Sentence").inputValue(), "man bites dog");
  assert.deepEqual(await checkedEmbeddings(), before.toReversed());
  assert.equal((await explorer.read("Their sum", 2, 0))[0], "“dog” at position 2, channel 0");
});

test("the clocks' hands are the CLI's cosines and sines", async (explorer) => {
  await explorer.open("why?position=20&distance=7");
  await explorer.slider("Position of the query").press("ArrowRight");
  await explorer.settle();
  const rows = cliTable("--rotary --pairing half --dim 16 --base 100 --positions 20.25,13.25");
  const [pair, ...hands] = await explorer.read("Each pair turns like the hand of a clock", 0, 3);
  assert.equal(pair, "pair 3");
  assert.deepEqual(
    hands.map((line) => /cos (.*), sin (.*)/.exec(line).slice(1).map(Math.fround)),
    rows.map((row) => [row[3], row[8 + 3]]),
  );
});

test("the score is that of `posenc encode`, and depends on the distance alone", async (explorer) => {
  const { page } = explorer;
  const asked = page.waitForRequest("**/Measure");
  await explorer.open("why?position=20&distance=7");
  const { query, key } = (await asked).postDataJSON().scores;
  python(`np.save("vectors.npy", np.array(${JSON.stringify([query, key])}))`);
  const flags = "--rotary --pairing half --dim 16 --base 100 --positions 20,13";
  shell(`posenc encode vectors.npy ${flags} -o rotated.npy`);
  const expected = Number(python("print(np.dot(*np.load('rotated.npy')))"));

  const score = async () => lastNumber(await page.getByLabel("Attention score").innerText());
  assertNear(await score(), expected, 1e-4);
  assertNear(await explorer.value("The score at every two positions", 20, 13), expected, 1e-6);
  await explorer.type("Position of the query", "10^9");
  assertNear(await score(), expected, 1e-4);

  await explorer.read("The score at every two positions", 30, 10);
  await page.keyboard.press("Enter");
  await explorer.settle();
  assert.equal(await page.locator("#distance-input").inputValue(), "20");
  assert.ok(Math.abs((await score()) - expected) > 0.1);
});
