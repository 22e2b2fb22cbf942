version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, copyloopvar, nolintlint, exhaustive]
  settings:
    exhaustive:
      # Only features.Kind is checked. RE2 has no negation, so this matches every other suffix.
      ignore-types: '([^d]|[^n]d|[^i]nd|[^K]ind|[^.]Kind|[^s]\.Kind|[^e]s\.Kind)$'
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
