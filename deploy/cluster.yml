# Two daemons on one PostgreSQL: docker compose -f deploy/cluster.yml up
name: padlock-cluster

# Compose looks for .env beside this file. An included stack reads the one at the top of the checkout.
include:
  - {path: stacks/cluster.yml, project_directory: ..}
