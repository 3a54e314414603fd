// Run from the repository's root, so that it covers the page as well as its tests.

import js from "@eslint/js";
import globals from "globals";

const WRITES_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-syntax": [
        "error",
        {
          selector: `Identifier[name=/^(${WRITES_MARKUP.join("|")})$/]`,
          message: "Build elements with lib/dom.js, so that users' text stays text.",
        },
      ],
    },
  },
  { files: ["tests/web/**"], languageOptions: { globals: globals.node } },
];
