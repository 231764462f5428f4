#!/bin/sh
# Installing starts no service. An upgrade restarts only those that were running.
set -eu
[ "$1" = configure ] || exit 0
getent passwd padlock >/dev/null ||
	useradd --system --no-create-home --home-dir /var/lib/lockerd --shell /usr/sbin/nologin padlock
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart lockerd padlock-edge || echo "padlock: a service did not restart; see 'journalctl -u lockerd'" >&2
fi
