# The services of deploy/gate.yml. Paths count from the top of the checkout.
#
#   volume   holds                        console  hub  agent
#   console  credentials, policy, audit   yes
#   hub      the signing key                       yes
#   link     the hub's socket             yes      yes
#   agent    the console's socket         yes           read-only

x-tools: &tools
  extends: {file: deploy/services.yml, service: hardened}
  image: padlock-tools:${PADLOCK_TAG:-local}
  depends_on: [image]
  pull_policy: never
  mem_limit: 1g
  environment: {PADLOCK_GATE_DIR: /data/gate}

services:
  # Two builds of one tag can collide, so this service builds the image for the others. It runs nothing.
  image:
    image: padlock-tools:${PADLOCK_TAG:-local}
    build: {context: ., dockerfile: deploy/Dockerfile, target: tools}
    pull_policy: never
    network_mode: none
    scale: 0

  # For init and audit, which need both the console's and the hub's files.
  admin:
    <<: *tools
    profiles: [admin]
    restart: "no"
    network_mode: none
    entrypoint: [padlock, gate]
    command: [init]
    volumes: ["console:/data/gate/console", "hub:/data/gate/hub", "link:/data/gate/link", "agent:/data/gate/agent"]

  console:
    <<: *tools
    command: [gate, console]
    networks: [targets]
    tmpfs: [/tmp] # for SQLite's sorts
    volumes:
      - console:/data/gate/console
      - link:/data/gate/link
      - agent:/data/gate/agent
      # SQLite files and logs. Keep this folder outside the agent's project.
      - ${PADLOCK_GATE_SOURCES:-sources}:/sources

  hub:
    <<: *tools
    command: [gate, run]
    stdin_open: true
    tty: true
    environment: {PADLOCK_GATE_DIR: /data/gate, TERM: xterm-256color}
    logging: {driver: none}
    network_mode: none
    volumes: ["hub:/data/gate/hub", "link:/data/gate/link"]

  # As it stands, this is the agent's MCP server alone. To confine a whole agent,
  # use an image that has both it and lockermcp, and give it a network of its own.
  agent:
    <<: *tools
    profiles: [agent]
    restart: "no"
    entrypoint: [lockermcp, --tools, gate]
    stdin_open: true
    working_dir: /project
    environment: {PADLOCK_GATE_SOCKET: /run/gate/gate.sock}
    group_add: ["65532"]
    network_mode: none
    volumes:
      - agent:/run/gate:ro
      - ${PADLOCK_GATE_PROJECT:-project}:/project

networks:
  targets:

volumes:
  console:
  hub:
  link:
  agent:
  # Empty stand-ins for the two folders, until they are named.
  sources:
  project:
