// Times the Encoding view at 2048 x 512, from a slider's event to the end of the frame that
// shows the new table. Every move is to a table that the server has not computed before.

import { Explorer, startBrowser, startServer } from "./harness.js";

const TARGET_MS = 100;
const WARM_UP_MOVES = 5;

/** Runs in the page. Moves the slider through all of its stops, and returns each move's time. */
async function timeMoves(slider) {
  const results = document.querySelector(".results");
  const frame = () => new Promise(requestAnimationFrame);
  const times = [];
  for (let stop = 0; stop <= Number(slider.max); stop++) {
    await new Promise((resolve) => setTimeout(resolve, 50));
    const start = performance.now();
    slider.value = stop;
    slider.dispatchEvent(new Event("input"));
    do await frame();
    while (results.ariaBusy === "true");
    await new Promise((resolve) => setTimeout(resolve)); // Tasks run again once it is painted.
    times.push(performance.now() - start);
    if (results.matches(".stale")) throw new Error("the table was not drawn");
  }
  return times;
}

const [server, browser] = await Promise.all([startServer(), startBrowser()]);
console.log(
  `From a slider's move to the new picture at 2048 x 512. The target is ${TARGET_MS} ms.`,
);
for (const [family, deviceScaleFactor] of [
  ["sinusoidal", 1],
  ["rope", 1],
  ["sinusoidal&layout=sin_cos", 2],
]) {
  const explorer = await Explorer.create(browser, server.url, { deviceScaleFactor });
  await explorer.open(`encoding?length=2048&dim=512&base=11&family=${family}`);
  const times = (await explorer.slider("Base").evaluate(timeMoves)).slice(WARM_UP_MOVES);
  times.sort((a, b) => a - b);
  const at = (part) => times[Math.round(part * (times.length - 1))].toFixed(0);
  console.log(
    `${family.split("&")[0]}, ${deviceScaleFactor}x pixels, ${times.length} moves: ` +
      `median ${at(0.5)} ms, 90th percentile ${at(0.9)} ms, slowest ${at(1)} ms`,
  );
  await explorer.page.context().close();
}
await browser.close();
server.stop();
