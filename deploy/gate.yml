# The approval gate in containers. docs/gate.md shows how to use it.
name: padlock-gate

# Compose looks for .env beside this file. An included stack reads the one at the top of the checkout.
include:
  - {path: stacks/gate.yml, project_directory: ..}
