// Times the Encoding view at 2048 x 512, from a slider's event to the end of the frame that shows
// the new table. Every move is to a table that the server has not computed before.
//
// It drives Chromium without Playwright, whose record of the network would copy every table.

import { spawn } from "node:child_process";
import { once } from "node:events";

import { CHROMIUM, folder, startServer } from "./harness.js";

const TARGET_MS = 100;

/** Runs in the page. Moves the slider through all of its stops, and returns each move's time. */
async function timeMoves() {
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  while (!document.querySelector("[aria-busy=false]")) await pause(100);
  const results = document.querySelector(".results");
  const slider = document.querySelector("[type=range][aria-label=Base]");
  const times = [];
  for (let stop = 0; stop <= Number(slider.max); stop++) {
    await pause(50);
    const start = performance.now();
    slider.value = stop;
    slider.dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame);
    while (results.ariaBusy === "true");
    await pause(0); // Tasks run again once the frame is painted.
    times.push(performance.now() - start);
    if (results.matches(".stale")) throw new Error("the table was not drawn");
  }
  return times;
}

/** Opens `url` in a new browser, and returns what `timeMoves` does there. */
async function timeInBrowser(url, density) {
  const flags = [
    ...CHROMIUM.args,
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1360,1040",
    `--force-device-scale-factor=${density}`,
    `--user-data-dir=${folder}/profile`,
  ];
  const stdio = ["ignore", "ignore", "ignore", "pipe", "pipe"];
  const browser = spawn(CHROMIUM.executablePath, [...flags, "about:blank"], { stdio });
  const send = async (method, params, sessionId) => {
    browser.stdio[3].write(`${JSON.stringify({ id: 1, method, params, sessionId })}\0`);
    for (;;) {
      const [data] = await once(browser.stdio[4], "data");
      const messages = String(data)
        .split("\0")
        .filter(Boolean)
        .map((text) => JSON.parse(text));
      const answer = messages.find(({ id }) => id);
      if (answer?.error || answer?.result.exceptionDetails) throw new Error(JSON.stringify(answer));
      if (answer) return answer.result;
    }
  };
  try {
    const { targetId } = await send("Target.createTarget", { url: "about:blank" });
    const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
    await send("Page.navigate", { url }, sessionId);
    const call = { expression: `(${timeMoves})()`, awaitPromise: true, returnByValue: true };
    return (await send("Runtime.evaluate", call, sessionId)).result.value;
  } finally {
    await Promise.all([send("Browser.close"), once(browser, "exit")]);
  }
}

console.log(`From a slider's move to the picture of a 2048 x 512 table. Target: ${TARGET_MS} ms.`);
for (const [family, density] of [
  ["sinusoidal", 1],
  ["rope", 1],
  ["sinusoidal", 2],
]) {
  const server = await startServer();
  const url = `${server.url}#encoding?length=2048&dim=512&base=11&family=${family}`;
  const times = (await timeInBrowser(url, density)).sort((a, b) => a - b);
  server.stop();
  const at = (part) => times[Math.round(part * (times.length - 1))].toFixed(0);
  console.log(
    `${family}, ${density}x pixels, ${times.length} moves: ` +
      `median ${at(0.5)} ms, 90th percentile ${at(0.9)} ms, slowest ${at(1)} ms`,
  );
}
