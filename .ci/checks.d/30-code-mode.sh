# The TypeScript that runs inside the sandbox.
"$PROVISO_TEST_NODE_MODULES/.bin/tsc" --project internal/sandbox/worker/js
# All 10,000 runs: under the race detector this test makes fewer.
go test -vet=off -count=1 -run TenThousandRuns ./internal/sandbox
