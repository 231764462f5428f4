# The services of deploy/cluster.yml. Paths count from the top of the checkout.

x-daemon: &daemon
  extends: {file: deploy/services.yml, service: configured-lockerd}
  environment:
    LOCKER_DATABASE_URL: postgres://padlock@postgres/padlock?sslmode=disable
    # Outside the URL, a password needs no escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a long random value}
  networks: [default, database]
  depends_on:
    postgres: {condition: service_healthy}

services:
  edge:
    extends: {file: deploy/services.yml, service: edge}
    environment:
      PADLOCK_TOPOLOGY: cluster
      PADLOCK_UPSTREAMS: lockerd-1:8000 lockerd-2:8000
    ports: ["127.0.0.1:${PADLOCK_PORT:-8000}:8000"]
    depends_on:
      lockerd-1: {condition: service_healthy}
      lockerd-2: {condition: service_healthy}

  lockerd-1: *daemon
  lockerd-2:
    <<: *daemon
    # Two builds of one tag can collide, so this service uses the image that the first daemon builds.
    build: !reset null

  postgres:
    extends: {file: deploy/services.yml, service: hardened}
    image: ${POSTGRES_IMAGE:-postgres:17}
    user: postgres
    stop_signal: SIGINT
    mem_limit: 1g
    shm_size: 128m
    environment:
      # From version 18 on, the image's own default lies outside the volume.
      PGDATA: /var/lib/postgresql/data
      POSTGRES_USER: padlock
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    tmpfs: ["/tmp", "/var/run/postgresql:mode=1777"]
    networks: [database]
    healthcheck:
      # Over TCP: the server that first sets the database up listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=padlock]
      interval: 3s
      start_period: 1m

networks:
  database: {internal: true}

volumes:
  edge:
  postgres:
