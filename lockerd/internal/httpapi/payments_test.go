package httpapi_test

import (
	"net/http"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/payments"
)

var firstPayer, secondPayer = common.Address{1}, common.Address{2}

func (s *site) charge(node *paytest.Node, units int64) {
	verifier, err := payments.NewVerifier(s.Context(), payments.Config{RPCURL: node.URL, Wallet: paytest.Wallet})
	s.must(err)
	s.Cleanup(verifier.Close)
	s.secrets.Store(paytest.APIKey, true)
	s.restart(func(rules *rules.Settings, _ *httpapi.Options) { rules.Verifier, rules.PriceUnits = verifier, units })
}

func proof(hash common.Hash) string { return "X-Payment-Proof: " + hash.Hex() }

func setFault(node *paytest.Node, fault http.HandlerFunc) {
	node.With(func(state *paytest.State) { state.Fault = fault })
}

func paymentErrors(s *site) {
	node := paytest.Start(s.T)
	s.charge(node, 2000)
	paid := proof(node.Pay(firstPayer, 2000))
	s.call("POST /v1/pads", "{", paid).is(422)
	s.call("POST /v1/deposits", archiveOf("{}"), paid).is(400)
	for route, body := range map[string]string{"POST /v1/pads": "", "POST /v1/deposits": archiveOf(envelope)} {
		challenge := s.call(route, body, "X-Payment-Proof:  ").refused(402, "payment_required", "")
		equal(s, `Locker-Txid network="base", token="USDC", amount="0.002", recipient="`+paytest.Wallet+`"`,
			challenge.header.Get("WWW-Authenticate"))
	}
	s.call("POST /v1/pads", "", strings.Replace(paid, "0x", "0X", 1)).refused(400, "bad_request",
		"payment verification failed: invalid transaction format")
	s.call("POST /v1/pads", "", proof(node.Pay(firstPayer, 1999))).refused(402, "payment_refused",
		"payment verification failed: underpaid: 1999 units < 2000 required")
	setFault(node, http.NotFound)
	s.call("POST /v1/pads", "", paid).refused(502, "bad_gateway", "rpc provider unreachable")
	setFault(node, nil)
	equal(s, 1, s.counts().Total)

	key := "Idempotency-Key: " + pad.NewSecret()
	first := s.call("POST /v1/pads", "", paid, key).is(201) // no refusal above used it up
	s.call("POST /v1/pads", "", proof(node.Pay(firstPayer, 2000)), key).is(422)
	setFault(node, http.NotFound)
	equal(s, first.body, s.call("POST /v1/pads", "", paid, key).is(201).body)
	s.call("POST /v1/pads", "", paid).refused(409, "conflict", "payment already redeemed")
}

func onePaymentOnePad(s *site) {
	node := paytest.Start(s.T)
	s.charge(node, 2000)
	hash := node.Pay(firstPayer, 9000)
	spellings := []string{proof(hash), "X-Payment-Proof: 0x" + strings.ToUpper(hash.Hex()[2:])}
	equal(s, map[int]int{201: 1, 409: 11}, race(12, func(i int) reply {
		return s.call("POST /v1/pads", "", spellings[i%2])
	}))

	bundle := proof(node.Mine(time.Now(), paytest.Transfer(firstPayer, 2000), paytest.Transfer(secondPayer, 2000)))
	equal(s, map[int]int{201: 2, 409: 10}, race(12, func(int) reply {
		return s.call("POST /v1/deposits", archiveOf(envelope), bundle)
	}))

	repeated, key := proof(node.Pay(firstPayer, 2000)), "Idempotency-Key: "+pad.NewSecret()
	equal(s, map[int]int{201: 12}, race(12, func(int) reply { return s.call("POST /v1/pads", "", repeated, key) }))
	equal(s, 5, s.counts().Total)
}

func priceChange(s *site) {
	node := paytest.Start(s.T)
	now := time.Unix(s.clock.Load(), 0)
	s.clock.Add(-200)
	s.charge(node, 2000)
	s.clock.Add(100)
	s.charge(node, 5000)
	s.clock.Add(100)
	for _, age := range []time.Duration{time.Hour, 150 * time.Second} { // older than the store, and than the rise
		s.call("POST /v1/pads", "", proof(node.Mine(now.Add(-age), paytest.Transfer(firstPayer, 2000)))).is(201)
	}
	s.call("POST /v1/pads", "", proof(node.Pay(firstPayer, 2000))).refused(402, "payment_refused",
		"payment verification failed: underpaid: 2000 units < 5000")
}

func paidLargeDeposits(s *site) {
	node := paytest.Start(s.T)
	s.charge(node, 2000)
	payloads := fullBlocks(20)
	archive, paid, key := archiveOf(payloads...), proof(node.Pay(firstPayer, 2000)), "Idempotency-Key: "+pad.NewSecret()
	// The challenge comes before anything is stored, and a damaged upload spends nothing.
	equal(s, 402, statusOn(s, s.stall(opening(depositRoute, len(archive))+archive[:rules.BatchBytes+70000])))
	s.call(depositRoute, archive[:len(archive)-1], paid, key).is(400)
	first := s.call(depositRoute, archive, paid, key)
	s.adopt(first).holds(payloads)
	setFault(node, http.NotFound)
	equal(s, first.body, s.call(depositRoute, archive, paid, key).is(201).body)
	s.adopt(first).write("DELETE ", "").is(200)
	s.call("POST /v1/pads", "", paid).refused(409, "conflict", "payment already redeemed")
}
