version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, nolintlint, rowserrcheck, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling, common-false-positives]
  settings:
    # Which of our packages each one may import. Tests and internal/ are free.
    depguard:
      rules:
        leaves:
          files: ["${base-path}/pad/**", "${base-path}/edge/**", "!$test"]
          list-mode: lax
          deny: &ours [{pkg: github.com/padlock-kit/padlock, desc: see docs/architecture.md}]
        payments:
          files: ["${base-path}/payments/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/payments]
          deny: *ours
        client:
          files: ["${base-path}/client/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/pad, github.com/padlock-kit/padlock/client, github.com/padlock-kit/padlock/internal]
          deny: *ours
        handoff:
          files: ["${base-path}/handoff/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/pad, github.com/padlock-kit/padlock/client, github.com/padlock-kit/padlock/handoff, github.com/padlock-kit/padlock/internal]
          deny: *ours
        lockerd:
          files: ["${base-path}/lockerd/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/pad, github.com/padlock-kit/padlock/payments, github.com/padlock-kit/padlock/lockerd, github.com/padlock-kit/padlock/internal]
          deny: *ours
        filelock:
          files: ["${base-path}/filelock/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/pad, github.com/padlock-kit/padlock/filelock, github.com/padlock-kit/padlock/internal]
          deny: *ours
        gate:
          files: ["${base-path}/gate/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/pad, github.com/padlock-kit/padlock/gate, github.com/padlock-kit/padlock/internal]
          deny: *ours
        mcp:
          files: ["${base-path}/mcp/**", "!$test"]
          list-mode: lax
          allow: [github.com/padlock-kit/padlock/pad, github.com/padlock-kit/padlock/client, github.com/padlock-kit/padlock/handoff, github.com/padlock-kit/padlock/filelock, github.com/padlock-kit/padlock/gate/agent, github.com/padlock-kit/padlock/mcp, github.com/padlock-kit/padlock/internal]
          deny: *ours
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
