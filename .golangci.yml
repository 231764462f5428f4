version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, lll, misspell, nilerr, nolintlint, rowserrcheck, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling, common-false-positives]
  settings:
    lll: {line-length: 120, tab-width: 4}
    # Which of our packages each part may import, as docs/architecture.md lists them. Tests are free.
    depguard:
      rules:
        markdown:
          files: ["!${base-path}/cmd/padlock/internal/opencmd/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/yuin/goldmark, desc: only padlock open renders Markdown}]
        formats:
          files: ["${base-path}/pad/**", "${base-path}/edge/**", "!$test"]
          list-mode: lax
          deny: &ours [{pkg: github.com/padlock-kit/padlock, desc: see docs/architecture.md}]
        helpers:
          files: ["${base-path}/internal/**", "!${base-path}/internal/test/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/internal]
          deny: *ours
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/client
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        handoff:
          files: ["${base-path}/handoff/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/handoff
            - github.com/padlock-kit/padlock/client
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        filelock:
          files: ["${base-path}/filelock/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/filelock
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        task:
          files: ["${base-path}/task/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/task
            - github.com/padlock-kit/padlock/handoff
            - github.com/padlock-kit/padlock/client
            - github.com/padlock-kit/padlock/filelock
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        crew:
          files: ["${base-path}/crew/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/crew
            - github.com/padlock-kit/padlock/task
            - github.com/padlock-kit/padlock/gate$
            - github.com/padlock-kit/padlock/gate/agent
            - github.com/padlock-kit/padlock/handoff
            - github.com/padlock-kit/padlock/client
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        gate:
          files: ["${base-path}/gate/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/gate
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        lockerd:
          files: ["${base-path}/lockerd/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/lockerd
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/payments
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        payments:
          files: ["${base-path}/payments/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/payments
            - github.com/padlock-kit/padlock/internal
          deny: *ours
        mcp:
          files: ["${base-path}/mcp/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/padlock-kit/padlock/mcp
            - github.com/padlock-kit/padlock/task
            - github.com/padlock-kit/padlock/handoff
            - github.com/padlock-kit/padlock/client
            - github.com/padlock-kit/padlock/filelock
            - github.com/padlock-kit/padlock/pad
            - github.com/padlock-kit/padlock/gate/agent
            - github.com/padlock-kit/padlock/internal
          deny: *ours
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
  settings:
    # 'golangci-lint fmt -E golines' wraps most long lines.
    golines: {max-len: 120, tab-len: 4, shorten-comments: false, reformat-tags: false, chain-split-dots: false}
