#!/bin/sh
# Usage: deploy/stage.sh OUT TARGET...
# Lays out the files of each image under OUT/TARGET. Run it from the top of the checkout.
set -eu
umask 022

out=$1
shift

ca_roots() {
	# Debian and Alpine, Fedora, macOS.
	for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem; do
		if [ -f "$bundle" ]; then
			cat "$bundle"
			return
		fi
	done
	echo "stage.sh: this machine has no CA bundle; install ca-certificates" >&2
	return 1
}

build() {
	CGO_ENABLED=0 GOOS=linux go build -ldflags='-s -w' -o "$root/bin/" "$@"
}

for target; do
	root=$out/$target/root
	# The binaries stay, so that Go links only those that changed.
	rm -rf "${root:?}/etc" "${root:?}/srv"
	mkdir -p "$out/$target/data" "$root/bin" "$root/etc/ssl/certs"
	ca_roots >"$root/etc/ssl/certs/ca-certificates.crt"
	case $target in
	lockerd) build ./cmd/lockerd ;;
	tools)
		build ./cmd/padlock ./cmd/lockermcp
		# deploy/gate.yml mounts a volume on each, and a new volume takes its owner from the image.
		for folder in console hub link agent; do
			mkdir -p "$out/tools/data/gate/$folder"
		done
		;;
	edge)
		build ./cmd/padlock-edge
		mkdir "$root/etc/padlock" "$root/srv"
		cp Caddyfile "$root/etc/padlock/"
		cp -R deploy/site "$root/srv/"
		cp -R internal/viewer/assets "$root/srv/site/viewer"
		;;
	*)
		echo "stage.sh: no image is called '$target'; choose from lockerd, edge and tools" >&2
		exit 2
		;;
	esac
	# The programs do not run as the files' owner, and the checkout may be private.
	chmod -R a+rX "$root"
done
