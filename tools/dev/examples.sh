# shellcheck shell=bash
# ./dev examples: builds and lints client/examples, and compares every client's bytes.

build_go_example() (
  cd client/examples/go || exit
  go generate
  go vet . posenc
  [[ -z $(gofmt -d ./*.go ../../go/*.go | tee /dev/stderr) ]] || die "run gofmt -w in $PWD"
  go build
)

# Its pom.xml makes every javac lint an error.
build_java_example() {
  mvn --batch-mode --quiet --file client/examples/java package
}

build_node_example() (
  cd client/examples/node || exit
  npm ci --loglevel=error
  npm run --silent lint
)

dev_examples() {
  build_programs
  need_packages maven openjdk-17-jdk-headless
  need_environment examples tools/environments/examples.yml
  export PATH=$DEV_CACHE/examples/bin:$PATH
  local language
  for language in go java node; do
    say "building and linting the $language example"
    "build_${language}_example" >&2
  done
  "$PYTHON" -m pytest tests/examples "$@"
}
