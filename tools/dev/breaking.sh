# shellcheck shell=bash
# ./dev breaking: compares the schemas with the last release's. Those are kept as a
# file, so that the check needs no tag and no history.

RELEASED_SCHEMAS=$PWD/proto/released.binpb

dev_breaking() {
  [[ $# == 0 || $* == --record ]] || die "the only flag is --record"
  need_environment lint tools/environments/lint.yml
  local buf=$DEV_CACHE/lint/bin/buf copy status=0
  "$buf" breaking --against "$RELEASED_SCHEMAS" ||
    die "these changes would break programs written against the last release"

  # A record that had lost its contents would pass anything.
  copy=$(mktemp -d)
  cp -R buf.yaml proto "$copy"
  sed -i 's/int64 length = 2;/int64 length = 3;/' "$copy/proto/posenc/v1/positions.proto"
  "$buf" breaking "$copy" --against "$RELEASED_SCHEMAS" >/dev/null || status=$?
  rm -rf "$copy"
  ((status == 100)) || die "buf did not notice a renumbered field"
  say "the schemas are compatible with the last release's"

  if (($#)); then
    "$buf" build --exclude-source-info --output "$RELEASED_SCHEMAS"
    say "recorded them as the release's"
  fi
}
