// What all views share: the URL, late answers, errors, the keyboard, text, tokens and pictures.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { TINY_LLAMA, ggufHeader } from "./gguf.js";
import { assertIncludes, browserTests, cliTable, startServer, writeFile } from "./harness.js";

const test = browserTests();

const VIEWS = ["encoding", "why", "model", "precision", "diagnose"];

test("the URL holds the settings, and each view keeps its own", async (explorer) => {
  const { page } = explorer;
  await explorer.open("");
  await explorer.click("RoPE", "radio");
  await explorer.type("Width", "2^5");
  await page.waitForURL(/#encoding\?family=rope&dim=32$/);

  await explorer.click("Precision", "link");
  await explorer.type("Position", "70,000");
  await page.waitForURL(/#precision\?position=70000$/);
  await page.goBack();
  await page.getByText("--rotary --dim 32").waitFor();
  await explorer.click("Precision", "link");
  await page.getByText("Near position 70,000").waitFor();
  await page.reload();
  await page.getByText("Near position 70,000").waitFor();
});

test("a late answer never replaces a newer one", async (explorer) => {
  const { page } = explorer;
  await explorer.open("encoding?dim=8&length=8");
  const held = Promise.withResolvers();
  await page.route("**/v1/table", async (route) => {
    if (route.request().postDataJSON().spec.sinusoidal.base !== 15000) return route.continue();
    held.resolve({ route, response: await route.fetch() });
  });
  await explorer.slider("Base").press("ArrowRight");
  const { route, response } = await held.promise;
  await explorer.slider("Base").press("ArrowRight");
  await explorer.settle();
  await route.fulfill({ response });
  await page.waitForURL(/base=20000/);

  const expected = cliTable("--dim 8 --length 8 --base 20000")[7][2];
  assert.equal(Math.fround(await explorer.value("The table", 7, 2)), expected);
  assert.deepEqual(await explorer.errors(), {});
});

test("an error is beside its field, and goes when that is corrected", async (explorer) => {
  for (const [view, label, wrong, words, right] of [
    ["encoding", "Base", "-1", "Base is -1", "10"],
    ["encoding", "Length", "many", "Enter a number", "10"],
    ["encoding", "Length", "1e9", "from 1 to 16,384", "10"],
    ["encoding", "Curves to draw", "128", "from 0 to 127", "127"],
    ["encoding?family=rope", "Width", "7", "Width is 7", "8"],
    ["encoding?family=grid", "Width", "7", "multiple of 4", "8"],
    ["encoding?family=rope&scaling=yarn", "Factor", "0", "Factor is", "2"],
    ["why", "Sentence", " ", "from 1 to 24 words", "yes"],
    ["model", "Compare with", "nothing", "nothing", "bloom"],
    ["precision", "Pair to look at", "64", "0 to 63", "63"],
  ]) {
    await explorer.open(view);
    await explorer.type(label, wrong);
    const errors = await explorer.errors();
    assert.deepEqual(Object.keys(errors), [label]);
    assertIncludes(errors[label], words);
    assert.equal(await explorer.page.locator("[aria-invalid]").count(), 1);
    await explorer.type(label, right);
    assert.deepEqual(await explorer.errors(), {});
  }
});

test("a damaged link shows what is wrong with it", async (explorer) => {
  for (const [link, labels] of [
    ["encoding?family=constructor", ["Family"]],
    ["encoding?family=rope&scaling=x", ["Scaling"]],
    ["encoding?dim=1e99", ["Width"]],
    ["encoding?zoom=-5_1e99_x&__proto__=1", []],
    ["model?file=x/%25", ["Or your own"]],
    ["precision?recipe=toString", ["Recipe to look at"]],
    ["diagnose?example=none&dump=x", ["Try a broken example"]],
    ["nowhere", []],
  ]) {
    await explorer.open(link);
    assert.deepEqual(Object.keys(await explorer.errors()), labels, link);
  }
});

test("Tab reaches every control and figure, and each has a name", async (explorer) => {
  const { page } = explorer;
  for (const view of VIEWS) {
    await explorer.open(view);
    const unnamed = /^ *- (button|textbox|slider|combobox|radio|application|img)(?! ")/m;
    assert.doesNotMatch(await page.locator("main").ariaSnapshot(), unnamed);

    // Of a group of radio buttons, Tab stops at the checked one.
    const stops =
      "a, button:enabled, select, summary, .plot, input:not([type=radio]), input:checked";
    const count = await page.locator(stops).filter({ visible: true }).count();
    await page.evaluate((stops) => {
      window.reached = new Set();
      addEventListener(
        "focusin",
        ({ target }) => target.matches(stops) && window.reached.add(target),
      );
    }, stops);
    for (let i = 0; i < count + 3; i++) await page.keyboard.press("Tab");
    assert.equal(await page.evaluate(() => window.reached.size), count, view);
  }
});

test("names and text from files and links stay text", async (explorer) => {
  const markup = '<img class="injected" src=x onerror=alert(1)>';
  const staysText = async () => {
    assertIncludes(await explorer.text(), "<img class=");
    assert.equal(await explorer.page.locator(".injected").count(), 0);
  };
  await explorer.open("model");
  for (const [name, content] of [
    [`${markup}.json`, '{"model_type": "llama"}'],
    ["type.json", JSON.stringify({ model_type: markup })],
    ["type.gguf", ggufHeader({ ...TINY_LLAMA, "general.architecture": markup })],
  ]) {
    await explorer.give("Or your own", writeFile(name, content));
    await staysText();
  }
  await explorer.open("diagnose");
  await explorer.give("Or your own dump", writeFile(`${markup}.csv`, "0,1\n1,0\n"));
  await staysText();
  await explorer.open(`encoding?family=${encodeURIComponent(markup)}`);
  await staysText();
  await explorer.open(`why?sentence=${encodeURIComponent(markup.replaceAll(" ", "/"))}`);
  assertIncludes((await explorer.read("Their sum", 0, 0))[0], "<img/class=");
});

test("the page asks for a token, and keeps it out of the URL", async (explorer, context) => {
  const { page } = explorer;
  const server = await startServer("--token-file", writeFile("tokens", "read the-readers-token\n"));
  context.after(server.stop);
  explorer.url = server.url;
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await page.goto(server.url);

  const enter = async (token) => {
    await page.getByLabel("Token", { exact: true }).fill(token);
    await page.keyboard.press("Enter");
  };
  await enter("the-wrong-token");
  await page.getByText("The server refused that token.").waitFor();
  await enter("the-readers-token");
  await explorer.figure("The table").waitFor();
  await explorer.type("Width", "8");
  await page.waitForURL(/#encoding\?dim=8$/);
  assert.doesNotMatch(urls.join(), /-token/);

  await page.route("**/v1/table", (route) => route.abort());
  await explorer.type("Width", "12");
  assertIncludes((await explorer.errors())["no field"], "does not answer");
});

test("every figure is saved as a PNG that has its picture", async (explorer) => {
  let figures = 0;
  for (const view of VIEWS) {
    await explorer.open(view);
    for (const figure of await explorer.page.getByRole("figure").all()) {
      const title = await figure.getAttribute("aria-label");
      const png = readFileSync(await explorer.download(`Save ${title} as PNG`));
      const { width } = await figure.locator("canvas").boundingBox();
      assert.ok(png.readUInt32BE(16) > 2 * width, title);
      const colourfulPixels = await explorer.page.evaluate(async (base64) => {
        const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
        const image = await createImageBitmap(new Blob([bytes]));
        const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
        context.drawImage(image, 0, 0);
        const { data } = context.getImageData(0, 0, image.width, image.height);
        return data.filter((red, i) => i % 4 === 0 && Math.abs(red - data[i + 2]) > 60).length;
      }, png.toString("base64"));
      assert.ok(colourfulPixels > 1000, title);
      figures++;
    }
  }
  assert.equal(figures, 16);
});

test(
  "every view fits a dark phone",
  async (explorer) => {
    for (const view of VIEWS) {
      await explorer.open(view);
      assert.deepEqual(await explorer.errors(), {});
      assert.equal(await explorer.page.evaluate(() => document.body.scrollWidth), 340, view);
      const canvas = explorer.page.locator("canvas:visible").first();
      const corner = await canvas.evaluate(
        (c) => c.getContext("2d").getImageData(c.width - 1, 0, 1, 1).data[1],
      );
      assert.ok(corner < 60, view);
    }
  },
  { viewport: { width: 340, height: 700 }, isMobile: true, colorScheme: "dark" },
);
