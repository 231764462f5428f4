package payments_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/payments"
	"github.com/padlock-kit/padlock/payments/internal/node"
)

func TestReceiptsAndBlocks(t *testing.T) {
	type (
		state   = *paytest.State
		receipt = *paytest.Receipt
	)
	for name, c := range map[string]struct {
		alter func(state, receipt)
		want  string
	}{
		"reverted":             {func(_ state, r receipt) { *r.Status = 0 }, "refused: transaction reverted"},
		"unknown":              {func(s state, _ receipt) { clear(s.Receipts) }, "refused: transaction not found"},
		"in the pool":          {func(s state, r receipt) { clear(s.Receipts); s.Pool[r.TxHash] = true }, "pending"},
		"preconfirmed":         {func(_ state, r receipt) { r.BlockHash = &common.Hash{} }, "pending"},
		"no block number":      {func(_ state, r receipt) { r.BlockNumber = nil }, "pending"},
		"an unsealed block":    {func(s state, _ receipt) { clear(s.Blocks) }, "pending"},
		"an orphaned block":    {func(_ state, r receipt) { r.BlockHash[0]++ }, "pending"},
		"another's receipt":    {func(_ state, r receipt) { r.TxHash[0]++ }, "node failed"},
		"no status":            {func(_ state, r receipt) { r.Status = nil }, "node failed"},
		"null logs":            {func(_ state, r receipt) { r.Logs = nil }, "node failed"},
		"a block with no time": {func(s state, _ receipt) { s.Blocks["0x1"].Time = nil }, "node failed"},
		"another block":        {func(s state, _ receipt) { *s.Blocks["0x1"].Number = 2 }, "node failed"},
	} {
		t.Run(name, func(t *testing.T) {
			base := paytest.Start(t)
			hash := base.Pay(alice.address, 2000)
			base.With(func(s state) { c.alter(s, s.Receipts[hash]) })
			expect(t, verifier(t, base, payments.Config{}), bare(hash), flatPrice, c.want)
		})
	}
}

func TestFinality(t *testing.T) {
	for _, tag := range []string{"safe", "finalized"} {
		base := paytest.Start(t)
		v := verifier(t, base, payments.Config{Finality: tag})
		early, late := base.Pay(alice.address, 2000), base.Pay(bob.address, 2000)
		expect(t, v, bare(early), flatPrice, "pending")
		base.With(func(s *paytest.State) { s.Blocks[tag] = s.Blocks["0x1"] })
		expect(t, v, bare(early), flatPrice, "alice")
		expect(t, v, bare(late), flatPrice, "pending")
	}
}

func calls(base *paytest.Node, method string) (n int) {
	base.With(func(s *paytest.State) { n = s.Calls[method] })
	return n
}

func TestAPendingPaymentIsAwaited(t *testing.T) {
	base := paytest.Start(t)
	v := verifier(t, base, payments.Config{})
	v.SetPatience(time.Minute)
	hash := base.Pay(alice.address, 2000)
	var block *paytest.Block
	base.With(func(s *paytest.State) { block, s.Blocks["0x1"] = s.Blocks["0x1"], nil })
	go func() {
		for calls(base, "eth_getBlockByNumber") == 0 {
			time.Sleep(time.Millisecond)
		}
		base.With(func(s *paytest.State) { s.Blocks["0x1"] = block })
	}()
	expect(t, v, bare(hash), flatPrice, "alice")

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := v.Verify(ctx, bare(common.Hash{1}), flatPrice); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after the caller left: %v", err)
	}
}

func TestNodeFailuresAreNotRefusalsAndHideTheURL(t *testing.T) {
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	limited := `{"jsonrpc":"2.0","id":1,"error":{"code":-32016,"message":"over rate limit for ` + paytest.APIKey + `"}}`
	base, elsewhere := paytest.Start(t), paytest.Start(t)
	v := verifier(t, base, payments.Config{})
	hash := base.Pay(alice.address, 2000)
	for want, fault := range map[string]http.HandlerFunc{
		"HTTP 429":              reply(429, limited),
		"JSON-RPC error -32016": reply(200, limited),
		"malformed reply":       reply(200, "<html>"+paytest.APIKey),
		"malformed":             reply(200, `{"jsonrpc":"2.0","id":1}`),
		"malformed r":           reply(200, `{"jsonrpc":"2.0","id":1,"result":null`+strings.Repeat(" ", 17<<20)+"}"),
		"HTTP 307":              http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"connection failed":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		base.With(func(s *paytest.State) { s.Fault = fault })
		_, err := v.Verify(t.Context(), bare(hash), flatPrice)
		text := fmt.Sprint(err)
		if !errors.Is(err, payments.ErrNode) || !strings.Contains(text, want) ||
			strings.Contains(text, paytest.APIKey) || strings.Contains(text, "127.0.0.1") || v.Reachable() {
			t.Errorf("want %s, got %v", want, err)
		}
		base.With(func(s *paytest.State) { s.Fault = nil })
		expect(t, v, bare(hash), flatPrice, "alice")
	}
}

func TestNothingIsSoldUntilTheChainIsKnown(t *testing.T) {
	base := paytest.Start(t)
	hash := base.Pay(alice.address, 2000)
	base.With(func(s *paytest.State) { s.Fault, s.ChainID = http.NotFound, 1 })
	v := verifier(t, base, payments.Config{})
	base.With(func(s *paytest.State) { s.Fault = nil })
	expect(t, v, bare(hash), flatPrice, "node failed")
	if v.Reachable() {
		t.Error("a node on the wrong chain counts as reachable")
	}
	base.With(func(s *paytest.State) { s.ChainID = 8453 })
	expect(t, v, bare(hash), flatPrice, "alice")
	probes := calls(base, "eth_chainId")
	expect(t, v, bare(hash), flatPrice, "alice")
	if !v.Reachable() || calls(base, "eth_chainId") != probes {
		t.Error("the probe's result is not kept")
	}
}

func TestCallsAreBounded(t *testing.T) {
	var inFlight, most atomic.Int32
	full := make(chan struct{})
	release := sync.OnceFunc(func() { close(full) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if n := inFlight.Add(1); n >= node.MaxCalls {
			most.CompareAndSwap(0, n)
			if n > node.MaxCalls {
				most.Store(n)
			}
			time.AfterFunc(20*time.Millisecond, release) // time for any excess to arrive
		}
		<-full
		inFlight.Add(-1)
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":"0x1"}`)
	}))
	defer server.Close()
	client, _ := node.New(server.URL)
	var group sync.WaitGroup
	for range 4 * node.MaxCalls {
		group.Go(func() {
			if _, err := client.ChainID(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if most.Load() != node.MaxCalls {
		t.Errorf("%d calls were in flight", most.Load())
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	base := paytest.Start(t)
	type config = *payments.Config
	privateKey := "0x" + strings.Repeat("ab", 32)
	for want, alter := range map[string]func(config){
		"PAYMENT_WALLET_ADDRESS is not set":     func(c config) { c.Wallet = " " },
		"PAYMENT_WALLET_ADDRESS must be 0x":     func(c config) { c.Wallet = privateKey },
		"PAYMENT_WALLET_ADDRESS fails its":      func(c config) { c.Wallet = strings.Replace(c.Wallet, "5", "6", 1) },
		"PAYMENT_WALLET_ADDRESS is the zero":    func(c config) { c.Wallet = common.Address{}.Hex() },
		"PAYMENT_WALLET_ADDRESS is the token's": func(c config) { c.Token = strings.ToLower(c.Wallet) },
		"USDC_CONTRACT":                         func(c config) { c.Token = "usdc" },
		"PAYMENT_NETWORK must":                  func(c config) { c.Network = "mainnet" },
		"PAYMENT_FINALITY":                      func(c config) { c.Finality = "latest" },
		"PAYMENT_MAX_AGE_SECONDS":               func(c config) { c.Finality, c.MaxAge = "Finalized", time.Minute },
		"BASE_RPC_URL must":                     func(c config) { c.RPCURL = strings.TrimPrefix(c.RPCURL, "http://") },
		"BASE_RPC_URL is on the wrong chain":    func(c config) { c.Network = "Base-Sepolia" },
	} {
		c := payments.Config{RPCURL: base.URL, Wallet: paytest.Wallet}
		alter(&c)
		_, err := payments.NewVerifier(t.Context(), c)
		if text := fmt.Sprint(err); !strings.HasPrefix(text, want) || strings.Contains(text, paytest.APIKey) ||
			strings.Contains(text, privateKey) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
