#!/bin/bash
# Usage: postgres-image.sh IMAGE
# Imports a stand-in for the postgres image, made of this machine's Debian
# package. It has the same user, folders and two of the same settings.
set -euo pipefail

bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
[ -x "$bin/postgres" ] || { echo "postgres-image.sh: install the postgresql package" >&2; exit 1; }
version=$(basename "$(dirname "$bin")")
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

programs=(/bin/sh "$bin"/{postgres,initdb,pg_isready} "$bin/../lib/"{plpgsql,dict_snowball}.so)
mapfile -t libraries < <(ldd "${programs[@]}" | grep -v ':$' | grep -o '/[^ ]*' | sort -u)
cp --dereference --parents --recursive "${programs[@]}" "${libraries[@]}" "/usr/share/postgresql/$version" "$root"

mkdir -p "$root"/{etc,tmp,var/run/postgresql,var/lib/postgresql/data,usr/share/zoneinfo}
chmod 1777 "$root"/{tmp,var/run/postgresql}
cp --dereference /usr/share/zoneinfo/{UTC,GMT} "$root/usr/share/zoneinfo"
echo 'postgres:x:999:999::/var/lib/postgresql:/bin/sh' >"$root/etc/passwd"
echo 'postgres:x:999:' >"$root/etc/group"
cat >"$root/start" <<'START'
set -e
if [ ! -s "$PGDATA/PG_VERSION" ]; then
	printf '%s\n' "$POSTGRES_PASSWORD" >/tmp/password
	initdb --username="$POSTGRES_USER" --pwfile=/tmp/password --auth=scram-sha-256 --encoding=UTF8 --locale=C
	echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
	echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
exec postgres -c listen_addresses='*' -c jit=off
START

tar --create --directory="$root" --owner=999 --group=999 --numeric-owner --mode=a+rX . |
	docker import --change "ENV PATH=$bin:/bin PGDATA=/var/lib/postgresql/data" \
		--change 'ENTRYPOINT ["/bin/sh", "/start"]' - "$1"
