# What the stacks' services share. The other files extend these; this one is not a stack.
services:
  hardened:
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: "3"}

  edge:
    extends: hardened
    image: padlock-edge:${PADLOCK_TAG:-local}
    build: {context: .., dockerfile: deploy/Dockerfile, target: edge}
    pull_policy: never
    mem_limit: 512m
    # The name of a stopped daemon must not resolve to some host in the search domain.
    dns_search: ["."]
    volumes: ["edge:/data"]
    # A peer that stops reading would otherwise hold a megabyte of the kernel's memory, which counts against the limit.
    sysctls: {net.ipv4.tcp_notsent_lowat: 65536}
    environment:
      # A multipath socket ignores that setting.
      GODEBUG: multipathtcp=0
      PADLOCK_CERTIFICATES: ${PADLOCK_CERTIFICATES:-acme}

  lockerd:
    extends: hardened
    image: padlock-lockerd:${PADLOCK_TAG:-local}
    build: {context: .., dockerfile: deploy/Dockerfile, target: lockerd}
    pull_policy: never
