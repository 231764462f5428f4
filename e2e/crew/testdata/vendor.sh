#!/bin/sh
# Stands in for a vendor's program. It records how it was started, and prints events as Claude Code does.
{ printf '%s\n' "$@"; env; cat "$PADLOCK_MCP_CONFIG"; cat; } > started.txt
echo '{"type": "assistant", "message": {"content": [{"text": "Looking."}, {"name": "Bash", "input": {"command": "ls"}}]}}'
echo '{"type": "user", "message": {"content": "a result"}}'
grep -q "Give up" started.txt || echo '{"type": "result", "subtype": "success", "is_error": false}'
