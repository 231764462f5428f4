#!/bin/sh
# Usage: deploy/build-images.sh [TARGET...]
# Builds the images padlock-lockerd, padlock-edge and padlock-tools with this
# machine's Go toolchain. It needs no image registry. PADLOCK_TAG names the tag.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- lockerd edge tools

tag=${PADLOCK_TAG:-local}
out=bin/images/$tag
arch=$(docker version --format '{{.Server.Arch}}')
GOARCH=$arch sh deploy/stage.sh "$out" "$@"

for target; do
	# The Dockerfile's own stage, copying from the folder in place of the build stage.
	sed -n "/^FROM scratch AS $target\$/,/^\$/p" deploy/Dockerfile |
		sed "s|--from=build /out/$target/||" >"$out/$target/Dockerfile"
	docker build --quiet --tag "padlock-$target:$tag" "$out/$target" >/dev/null
	echo "padlock-$target:$tag"
done
