package edge_test

import (
	"fmt"
	"log"
	"regexp"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	_ "github.com/padlock-kit/padlock/edge"
)

// Importing the package adds its directive to Caddy. The guard runs first, wherever it is written.
func Example() {
	const caddyfile = `:8080 {
	reverse_proxy 127.0.0.1:8001
	padlock_sample
}
`
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`"handler":"(\w+)"`).FindAllSubmatch(config, -1) {
		fmt.Printf("%s\n", match[1])
	}
	// Output:
	// padlock_sample
	// reverse_proxy
}
