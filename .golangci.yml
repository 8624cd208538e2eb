version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, rowserrcheck, unconvert]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
