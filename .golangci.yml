version: "2"
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    forbidigo:
      forbid:
        - pattern: ^(floats\.Sum|mat\.Sum|stat\.Mean)$
          msg: its bits depend on where the slice lies in memory; use stats.Sum
    misspell:
      mode: restricted # comments only: strings hold other people's data
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unexported-return
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      - path: (_test\.go|^bench/|^examples/|^chart/)
        linters: [forbidigo]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
