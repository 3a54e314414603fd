// Runs the built server on loopback, and a headless Chromium that shows its explorer.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

const BIN_DIR = resolve(process.env.POSENC_BIN_DIR ?? "build/bin");

/** The programs' working directory. */
export const folder = mkdtempSync(join(tmpdir(), "posenc-web-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("POSENC_"));
const options = {
  cwd: folder,
  encoding: "utf8",
  maxBuffer: 2 ** 28,
  env: {
    ...Object.fromEntries(inherited),
    PATH: `${BIN_DIR}:${process.env.PATH}`,
    XDG_DATA_HOME: folder,
    HF_HUB_OFFLINE: "1",
  },
};

/** Runs a command line that may use `posenc`, and returns its output. Exit code 1 is a finding. */
export function shell(line) {
  const { status, stdout, stderr } = spawnSync("sh", ["-c", line], options);
  assert.ok(status <= 1, stderr);
  return stdout;
}

/** Runs Python with NumPy, and returns its output. */
export function python(code) {
  const program = process.env.POSENC_PYTHON ?? "python3";
  return execFileSync(program, ["-B", "-c", `import numpy as np\n${code}`], options);
}

/** The rows that `posenc table FLAGS` gives. */
export function cliTable(flags) {
  shell(`posenc table ${flags} -o cli.npy`);
  return JSON.parse(python("t = np.load('cli.npy'); print(t.reshape(len(t), -1).tolist())"));
}

/** Writes a file for the programs and the page to read, and returns its path. */
export function writeFile(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

export async function startServer(...flags) {
  const ports = ["--listen", "--admin-listen", "--http-listen"].flatMap((f) => [f, "127.0.0.1:0"]);
  const server = spawn(join(BIN_DIR, "posenc-server"), [...ports, ...flags], options);
  process.on("exit", () => server.kill("SIGKILL"));
  const log = [];
  for await (const line of createInterface(server.stderr)) {
    const url = /the explorer and HTTP are at (http:[^\s"]+)/.exec(line)?.[1];
    if (url) {
      server.stderr.resume();
      return { url: new URL(url).href, stop: () => server.kill("SIGKILL") };
    }
    log.push(line);
  }
  throw new Error(`the server stopped:\n${log.join("\n")}`);
}

export const CHROMIUM = {
  executablePath: shell("command -v chromium").trim(),
  args: [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
  ],
};

export function startBrowser() {
  return chromium.launch(CHROMIUM);
}

/** One tab, and the things that a user does in it. */
export class Explorer {
  /** Script errors, violations of the CSP, and requests to anywhere but the server. */
  problems = [];

  static async create(browser, url, settings = {}) {
    const context = await browser.newContext({
      viewport: { width: 1360, height: 900 },
      permissions: ["clipboard-read", "clipboard-write"],
      ...settings,
    });
    return new Explorer(await context.newPage(), url);
  }

  constructor(page, url) {
    this.page = page;
    this.url = url;
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => this.problems.push(error.stack));
    page.on("console", (message) => {
      // The browser also logs each call that the server refuses, which the page then explains.
      const refusal = /Failed to load/.test(message.text()) && /v1/.test(message.location().url);
      if (message.type() === "error" && !refusal) this.problems.push(message.text());
    });
    page.on("request", (request) => {
      const foreign = new URL(request.url()).origin !== new URL(this.url).origin;
      if (foreign) this.problems.push(`a request to ${request.url()}`);
    });
  }

  /** Loads the page afresh. */
  async open(hash) {
    await this.page.goto("about:blank");
    await this.page.goto(`${this.url}#${hash}`);
    await this.settle();
  }

  /** Waits until the view shows the answers to its settings. */
  async settle() {
    await this.page.locator("main [aria-busy]").first().waitFor({ state: "attached" });
    await this.page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
  }

  async type(label, text) {
    const box = this.page.getByLabel(label, { exact: true }).and(this.page.locator("[type=text]"));
    await box.fill(text);
    await box.press("Enter");
    await this.settle();
  }

  async choose(label, option) {
    await this.page.getByRole("combobox", { name: label, exact: true }).selectOption(option);
    await this.settle();
  }

  async click(name, role = "button") {
    await this.page.getByRole(role, { name, exact: true }).first().click();
    await this.settle();
  }

  async give(label, paths) {
    await this.page.getByLabel(label, { exact: true }).setInputFiles(paths);
    await this.settle();
  }

  slider(name) {
    return this.page.getByRole("slider", { name, exact: true });
  }

  figure(name) {
    return this.page.getByRole("figure", { name, exact: true });
  }

  /** Takes a figure's cursor to a cell with the keyboard, and returns the lines that it shows. */
  async read(name, row, column) {
    const steps = (key, count) => [
      ...Array(Math.floor(count / 10)).fill(`Shift+${key}`),
      ...Array(count % 10).fill(key),
    ];
    await this.figure(name).locator(".plot").press("Home");
    for (const key of [...steps("ArrowDown", row), ...steps("ArrowRight", column)]) {
      await this.page.keyboard.press(key);
    }
    return this.readout(name);
  }

  async readout(name) {
    return (await this.figure(name).locator("output").innerText()).split("\n");
  }

  /** The number that ends a cell's lines. */
  async value(name, row, column) {
    return lastNumber((await this.read(name, row, column)).at(-1));
  }

  /** The texts of a table's row. */
  async row(heading) {
    const header = this.page.getByRole("rowheader", { name: heading });
    return this.page.getByRole("row").filter({ has: header }).getByRole("cell").allInnerTexts();
  }

  /** Every error that is shown, by the label of its field. */
  errors() {
    return this.page.locator("main .error:visible").evaluateAll((errors) => {
      const labelOf = (error) => error.closest(".field")?.firstChild.textContent ?? "no field";
      return Object.fromEntries(errors.map((error) => [labelOf(error), error.textContent]));
    });
  }

  async text() {
    return this.page.locator("main").innerText();
  }

  /** Presses a button that saves a file, and returns the file's path. */
  async download(name) {
    const started = this.page.waitForEvent("download");
    await this.page.getByRole("button", { name, exact: true }).click();
    const path = join(folder, `saved-${(await started).suggestedFilename()}`);
    await (await started).saveAs(path);
    return path;
  }

  /** Presses a button that copies, and returns the clipboard's text. */
  async copy(name) {
    const button = this.page.getByRole("button", { name, exact: true });
    await button.click();
    await button.getByText("Copied").waitFor();
    return this.page.evaluate(() => navigator.clipboard.readText());
  }
}

export function lastNumber(text) {
  return Number(text.split(" ").at(-1).replaceAll(",", ""));
}

export function assertNear(actual, expected, tolerance) {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not near ${expected}`);
}

export function assertIncludes(text, part) {
  assert.ok(part && text.includes(part), `no ${JSON.stringify(part)} in:\n${text}`);
}

/** Returns a `test` whose function gets a new tab. Any of the tab's `problems` fails the test. */
export function browserTests() {
  let server, browser;
  before(async () => {
    server = await startServer();
    browser = await startBrowser();
  });
  after(() => Promise.all([server?.stop(), browser?.close()]));
  return (name, body, settings = {}) =>
    test(name, async (context) => {
      const explorer = await Explorer.create(browser, server.url, settings);
      context.after(() => explorer.page.context().close());
      await body(explorer, context);
      assert.deepEqual(explorer.problems, []);
    });
}
