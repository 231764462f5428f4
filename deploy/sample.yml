# The public read-only sample: docker compose -f deploy/sample.yml up
name: padlock-sample

# Compose looks for .env beside this file. An included stack reads the one at the top of the checkout.
include:
  - {path: stacks/sample.yml, project_directory: ..}
