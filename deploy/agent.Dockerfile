# An image for the crew's agents. Add your project's own toolchain, so that its checks can run:
#
#   docker build -t padlock-agent - < deploy/agent.Dockerfile
#   padlock crew init --from planner --image padlock-agent --agent claude
#
# Put no key and no login in it. The runner adds its relay, and runs everything as the user 1000.
ARG BASE=node:22-bookworm-slim
FROM $BASE

RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl git jq ripgrep \
 && rm -rf /var/lib/apt/lists/*

ARG AGENTS="@anthropic-ai/claude-code @openai/codex @google/gemini-cli"
RUN npm install --global $AGENTS && npm cache clean --force
