// Shows the view that the URL names. A view's settings follow its name: #encoding?dim=64.

import { el } from "./lib/dom.js";
import { diagnoseView } from "./views/diagnose.js";
import { encodingView } from "./views/encoding.js";
import { modelView } from "./views/model.js";
import { precisionView } from "./views/precision.js";
import { whyView } from "./views/why.js";

// Browsers limit how often a page may change its URL, and a slider would pass that limit.
const URL_DELAY_MS = 200;

const VIEWS = [
  { name: "encoding", title: "Encoding", build: encodingView },
  { name: "why", title: "Why it works", build: whyView },
  { name: "model", title: "Model", build: modelView },
  { name: "precision", title: "Precision", build: precisionView },
  { name: "diagnose", title: "Diagnose", build: diagnoseView },
].map((view) => ({ ...view, link: el("a", { href: `#${view.name}` }, view.title) }));

/**
 * A view is kept while another is shown, so that it does not lose a dropped file.
 * @type {Map<string, HTMLElement>}
 */
const built = new Map();
let urlTimer = 0;

function showView() {
  clearTimeout(urlTimer);
  const name = location.hash.slice(1).split("?")[0];
  const view = VIEWS.find((each) => each.name === name) ?? VIEWS[0];
  let element = built.get(view.name);
  if (!element || view.link.hash !== location.hash) {
    const query = new URLSearchParams(location.hash.slice(name.length + 1));
    const save = (/** @type {URLSearchParams} */ settings) => {
      view.link.hash = settings.size ? `${view.name}?${settings}` : view.name;
      if (!view.link.ariaCurrent) return;
      clearTimeout(urlTimer);
      urlTimer = setTimeout(() => history.replaceState(null, "", view.link.hash), URL_DELAY_MS);
    };
    if (name === view.name) view.link.hash = location.hash;
    element = view.build({ query, save });
    built.set(view.name, element);
  }
  for (const each of VIEWS) each.link.ariaCurrent = each === view ? "page" : null;
  document.title = `${view.title} · posenc`;
  document.querySelector("main")?.replaceChildren(element);
  scrollTo(0, 0);
}

document.querySelector("nav")?.append(...VIEWS.map((view) => view.link));
addEventListener("hashchange", showView);
// Otherwise the browser would leave the page to show a file that misses its drop zone.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => event.dataTransfer?.files.length && event.preventDefault());
showView();
