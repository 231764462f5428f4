//go:build package

package manual_test

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"
)

var release = flag.String("release", "", "the folder that deploy/release.sh has filled")

// TestPackage installs a Debian package, so only .ci/package runs it. Its reader has no clone and no Go.
func TestPackage(t *testing.T) {
	if !filepath.IsAbs(*release) {
		t.Fatal("run this test through .ci/package")
	}
	home := t.TempDir()
	r := &reader{t: t, dir: home, env: []string{"HOME=" + home, "PATH=/usr/bin:/usr/sbin:/bin", "RELEASE=" + *release}}
	r.run(`(cd "$RELEASE" && sha256sum --check --strict SHA256SUMS && cp ./*.deb "$HOME"); ! command -v padlock`)

	// The tutorial is typed as it stands. The daemon's block gets a terminal of its own, and ends with the namespace.
	r.adapt = func(script string) string {
		if strings.TrimSpace(script) == "lockerd" {
			return `lockerd > lockerd.log 2>&1 &
				timeout 10 sh -c 'until lockerd health 2>/dev/null; do sleep 0.1; done'`
		}
		return script
	}
	r.follow(readPage(t, "docs/tutorial.md"))
	r.expect(r.run("basename $PWD; git branch --show-current; sh greet.sh you"), "greeter\nmain\nHello, you")

	r.expect(r.run(`padlock mcp config claude-code --as worker > .mcp.json 2>/dev/null; padlock doctor`),
		"ok    daemon  http://127.0.0.1:8000 answers…\nok    mcp     Claude Code, in …, acts as worker")
	r.run(`padlock receive "$(padlock send --as planner --link-only --task t --to you greet.sh)" --out ../copy
		cmp greet.sh ../copy/greet.sh`)
	r.expect(r.run(`bash -c '. /usr/share/bash-completion/completions/padlock; complete -p padlock'
		stat -c %a /etc/padlock/env
		id -un padlock
		grep ^ExecStart /usr/lib/systemd/system/lockerd.service
		echo enabled: $(find /etc/systemd -name 'lockerd*' -o -name 'padlock*')
		ls /usr/share/padlock/site/viewer/*.js > /dev/null
		padlock-edge validate --config /etc/padlock/Caddyfile 2>/dev/null`),
		"complete … padlock\n600\npadlock\nExecStart=/usr/bin/lockerd\nenabled:\nValid configuration")
	r.expect(r.run(`mkdir unpacked; tar -C unpacked -xzf "$RELEASE"/*.tar.gz; unpacked/*/padlock --version`),
		"padlock version …")
	r.run(`mkdir /var/lib/lockerd; touch /var/lib/lockerd/locker.db; apt-get purge -y -qq padlock
		test ! -e /usr/bin/padlock; test -e /var/lib/lockerd/locker.db`)
}
