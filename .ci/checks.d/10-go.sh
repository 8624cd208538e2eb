# The linter, on tests too.
golangci_version=2.15.0
golangci-lint version 2>/dev/null | grep -qF "$golangci_version" ||
  GOBIN=$CI_TOOLS/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_version"
golangci-lint run ./...
