# The self-hosted stack: docker compose up. Settings go in .env; see .env.example.
name: padlock

services:
  edge:
    extends: {file: deploy/services.yml, service: edge}
    ports: ["127.0.0.1:${PADLOCK_PORT:-8000}:8000"]
    depends_on:
      lockerd: {condition: service_healthy}

  lockerd:
    extends: {file: deploy/services.yml, service: lockerd}
    mem_limit: 384m
    volumes: ["data:/data"]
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

volumes:
  data:
  edge:
