version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, revive, unconvert, unparam, wastedassign]
  settings:
    misspell:
      locale: UK
      mode: restricted
  exclusions:
    presets: [std-error-handling]
    rules:
      # avo is written to be dot-imported, so that a generator reads like assembly.
      - path: internal/generate/
        text: dot-imports
