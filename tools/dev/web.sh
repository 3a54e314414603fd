# shellcheck shell=bash
# ./dev web-test: checks the explorer. Building it needs none of these tools.

WEB_TOOLS=tests/web/node_modules/.bin

use_web_tools() {
  need_environment examples tools/environments/examples.yml # For Node.
  export PATH=$DEV_CACHE/examples/bin:$PATH
  if [[ ! tests/web/node_modules/.package-lock.json -nt tests/web/package-lock.json ]]; then
    npm ci --prefix tests/web --loglevel=error >&2
  fi
}

run_prettier() {
  "$WEB_TOOLS/prettier" --print-width 100 --log-level warn "$@" client/web tests/web/*.js
}

lint_web() {
  say "prettier, eslint and tsc"
  run_prettier --check || die "run ./dev web-test format"
  "$WEB_TOOLS/eslint" --config tests/web/eslint.config.js --max-warnings 0 client/web tests/web
  "$WEB_TOOLS/tsc" --project client/web
}

use_browser() {
  build_programs
  command -v chromium >/dev/null || need_packages chromium
  export POSENC_PYTHON=$PYTHON PYTHONPATH=$PWD/client/python/src:$PWD/$BUILD_DIR/python
}

dev_web_test() {
  use_web_tools
  case ${1:-} in
    format) run_prettier --write ;;
    lint) lint_web ;;
    bench | screenshots)
      use_browser
      node "tests/web/$1.js" "${@:2}"
      ;;
    *)
      lint_web
      use_browser
      node --test --test-reporter=spec --test-concurrency="$(nproc)" --test-timeout=300000 \
        "$@" tests/web/*.test.js
      ;;
  esac
}
