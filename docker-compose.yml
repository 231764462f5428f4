# The self-hosted stack: docker compose up. Settings go in .env; see .env.example.
name: padlock

services:
  edge:
    extends: {file: deploy/services.yml, service: edge}
    ports: ["127.0.0.1:${PADLOCK_PORT:-8000}:8000"]
    depends_on:
      lockerd: {condition: service_healthy}

  lockerd:
    extends: {file: deploy/services.yml, service: configured-lockerd}
    volumes: ["data:/data"]

volumes:
  data:
  edge:
