// Saves a picture of every view, wide and narrow, light and dark, for a person to look at.
// Usage: ./dev web-test screenshots [VIEW?SETTINGS ...]

import { Explorer, startBrowser, startServer } from "./harness.js";

const VIEWS = ["encoding", "why", "model", "precision", "diagnose"];
const SCREENS = {
  wide: { viewport: { width: 1360, height: 900 } },
  narrow: { viewport: { width: 375, height: 760 }, isMobile: true, hasTouch: true },
};

const [server, browser] = await Promise.all([startServer(), startBrowser()]);
for (const [screen, settings] of Object.entries(SCREENS)) {
  for (const colorScheme of ["light", "dark"]) {
    const explorer = await Explorer.create(browser, server.url, { ...settings, colorScheme });
    for (const view of process.argv.length > 2 ? process.argv.slice(2) : VIEWS) {
      await explorer.open(view);
      const path = `build/screenshots/${view.replace(/\W+/g, "-")}-${screen}-${colorScheme}.png`;
      await explorer.page.screenshot({ path, fullPage: true });
      console.log(path);
    }
  }
}
await browser.close();
server.stop();
