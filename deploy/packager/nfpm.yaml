# The Debian package. deploy/release.sh runs nfpm on this file, among the files of a Linux archive.
name: padlock
version: ${VERSION}
arch: ${ARCH}
section: devel
maintainer: The Padlock developers
description: |
  Hand tasks and code between coding agents
  Padlock gives each agent an inbox. A task arrives signed, with its code and the
  paths that may change, and its result is checked before it is merged.
depends: ["git (>= 1:2.38)", passwd]
recommends: [ca-certificates]
scripts:
  postinstall: postinst.sh
  preremove: prerm.sh
contents:
  - {src: padlock, dst: /usr/bin/padlock}
  - {src: lockerd, dst: /usr/bin/lockerd}
  - {src: lockermcp, dst: /usr/bin/lockermcp}
  - {src: padlock-edge, dst: /usr/bin/padlock-edge}
  - {src: systemd/*.service, dst: /usr/lib/systemd/system/}
  - {src: Caddyfile, dst: /etc/padlock/Caddyfile, type: config}
  # This file will hold tokens. systemd reads it for the services, as root.
  - {src: .env.example, dst: /etc/padlock/env, type: config, file_info: {mode: 0600}}
  - {src: site, dst: /usr/share/padlock/site, type: tree}
  - {src: docs, dst: /usr/share/doc/padlock/docs, type: tree}
  - {src: "*.md", dst: /usr/share/doc/padlock/}
  - {src: .env.example, dst: /usr/share/doc/padlock/.env.example}
  - {src: completions/padlock.bash, dst: /usr/share/bash-completion/completions/padlock}
  - {src: completions/lockerd.bash, dst: /usr/share/bash-completion/completions/lockerd}
  - {src: completions/*.fish, dst: /usr/share/fish/vendor_completions.d/}
  - {src: completions/padlock.zsh, dst: /usr/share/zsh/vendor-completions/_padlock}
  - {src: completions/lockerd.zsh, dst: /usr/share/zsh/vendor-completions/_lockerd}
