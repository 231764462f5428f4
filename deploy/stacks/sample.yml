# The services of deploy/sample.yml. Paths count from the top of the checkout.

services:
  edge:
    extends: {file: deploy/services.yml, service: edge}
    environment:
      PADLOCK_TOPOLOGY: sample
    ports:
      - "${PADLOCK_SAMPLE_PORT:-8080}:8000"
      - "${PADLOCK_SITE_PORT:-8081}:8081"
    networks: [default, origin]
    depends_on:
      lockerd: {condition: service_healthy}

  # It takes nothing from .env, so no setting can make it writable.
  lockerd:
    extends: {file: deploy/services.yml, service: lockerd}
    mem_limit: 128m
    environment:
      LOCKER_READ_ONLY: "true"
    volumes: ["data:/data"]
    networks: [origin]

networks:
  origin: {internal: true}

volumes:
  data:
  edge:
