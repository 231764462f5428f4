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

  # The daemon of a stack that takes writes, with the operator's settings.
  configured-lockerd:
    extends: lockerd
    mem_limit: 384m
    environment:
      # Docker picks the network's addresses from these. The edge replaces any X-Forwarded-For that a client sends.
      LOCKER_TRUSTED_PROXIES: ${LOCKER_TRUSTED_PROXIES:-10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7}
      # A name with no value takes it from .env or the shell.
      PADLOCK_DOMAIN:
      LOCKER_CREATE_TOKEN:
      LOCKER_CREATES_PER_MINUTE:
      LOCKER_DATABASE_DURABLE:
      LOCKER_DATABASE_URL:
      LOCKER_LOG_LEVEL:
      LOCKER_MAX_DEPOSIT_BYTES:
      LOCKER_MAX_PAD_BYTES:
      LOCKER_MEMBER_QUOTA_BYTES:
      LOCKER_METRICS_ADDR:
      LOCKER_MODE:
      LOCKER_READ_LEASE_SECONDS:
      LOCKER_READ_ONLY:
      LOCKER_RETENTION:
      LOCKER_STORE_QUOTA_BYTES:
      BASE_RPC_URL:
      PAYMENT_FINALITY:
      PAYMENT_MAX_AGE_SECONDS:
      PAYMENT_NETWORK:
      PAYMENT_PROOF:
      PAYMENT_WALLET_ADDRESS:
      REQUIRED_USDC_UNITS:
      USDC_CONTRACT:
    # For a payment node or a database on the Docker host.
    extra_hosts: ["host.docker.internal:host-gateway"]
