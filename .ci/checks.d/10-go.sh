# The linter, on tests too.
if [ ! -x "$CI_TOOLS/lint/bin/golangci-lint" ]; then
  micromamba create -y -q -p "$CI_TOOLS/lint" -c conda-forge golangci-lint=2.12.2
fi
"$CI_TOOLS/lint/bin/golangci-lint" run ./...
