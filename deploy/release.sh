#!/bin/sh
# Usage: deploy/release.sh DIR [OS/ARCH...]
# Builds a release into DIR: an archive for each system, a Debian package for each
# Linux one, and SHA256SUMS. It needs Go, tar and zip.
set -eu
umask 022

fail() {
	echo "release.sh: $*" >&2
	exit 2
}

[ $# -ge 1 ] || fail "name the folder for the release: deploy/release.sh DIR [OS/ARCH...]"
mkdir -p -- "$1"
out=$(CDPATH='' cd -- "$1" && pwd)
shift
systems='linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64'
# shellcheck disable=SC2086 # The list is meant to be split.
[ $# -ge 1 ] || set -- $systems
for system; do
	case " $systems " in
	*" $system "*) ;;
	*) fail "there is no release for '$system'; choose from $systems" ;;
	esac
	case $system in
	windows/*) command -v zip >/dev/null || fail "an archive for Windows needs zip; install it" ;;
	esac
done

cd "$(dirname "$0")/.."
export CGO_ENABLED=0
version=$(sed -n 's/^const Version = "\(.*\)"$/\1/p' internal/release/release.go)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# These files are the same in every release. The programs that print them run on this machine.
mkdir "$work/completions"
go build -trimpath -ldflags='-s -w' -o "$work/host/" ./cmd/padlock ./cmd/lockerd
for program in padlock lockerd; do
	for shell in bash fish zsh; do
		"$work/host/$program" completion $shell >"$work/completions/$program.$shell"
	done
done

# lay_out FOLDER fills the folder that becomes an archive.
lay_out() {
	GOOS=$os GOARCH=$arch go build -trimpath -ldflags='-s -w' -o "$1/" ./cmd/padlock ./cmd/lockerd ./cmd/lockermcp
	cp -R README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md .env.example docs "$work/completions" "$1/"
	if [ "$os" = linux ]; then
		GOOS=$os GOARCH=$arch go build -trimpath -ldflags='-s -w' -o "$1/" ./cmd/padlock-edge
		cp -R Caddyfile deploy/systemd deploy/site "$1/"
		cp -R internal/viewer/assets "$1/site/viewer"
	fi
	chmod -R u+w,go=rX "$1" # The checkout may be private.
}

# package FOLDER makes a Debian package of an archive's files.
package() {
	[ -x "$work/nfpm" ] || go build -C deploy/packager -o "$work/nfpm" github.com/goreleaser/nfpm/v2/cmd/nfpm
	for unit in deploy/systemd/*.service; do
		sed 's,/usr/local/,/usr/,g' "$unit" >"$1/systemd/${unit##*/}"
	done
	cp deploy/packager/nfpm.yaml deploy/packager/*.sh "$1/"
	(cd "$1" && VERSION=$version ARCH=$arch "$work/nfpm" package --packager deb --target "$out/$deb" >/dev/null)
}

made=
for system; do
	os=${system%/*} arch=${system#*/}
	name=padlock_${version}_${os}_$arch deb=padlock_${version}_$arch.deb
	echo "Building $name"
	lay_out "$work/$name"
	if [ "$os" = windows ]; then
		(cd "$work" && zip -qrX - "$name") >"$out/$name.zip"
		made="$made $name.zip"
	else
		tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
		made="$made $name.tar.gz"
	fi
	if [ "$os" = linux ]; then
		package "$work/$name"
		made="$made $deb"
	fi
done

cd "$out"
sum=sha256sum
command -v $sum >/dev/null || sum='shasum -a 256' # This is its name on macOS.
# shellcheck disable=SC2086 # The list is meant to be split.
$sum $made >SHA256SUMS
echo "The release is in $out"
