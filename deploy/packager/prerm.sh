#!/bin/sh
# Removing the package stops its services. The store in /var/lib/lockerd, and its owner, always stay.
set -eu
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now lockerd padlock-edge
fi
