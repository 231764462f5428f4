//go:build unix

package paid_test

import (
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/simchain"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/payments"
)

const redeemed = "payment already redeemed"

func spellings(hash string) []string {
	return []string{hash, "0x" + strings.ToUpper(hash[2:]), hash[:34] + strings.ToUpper(hash[34:]), " " + hash + " "}
}

func TestOnePaymentBuysExactlyOnePad(t *testing.T) {
	s := openShop(t)
	asked := s.expect(s.create(""), 402, "payment_required")
	challenge := decode[payments.Challenge](s, asked.body)
	if challenge.Recipient != wallet.Hex() || asked.header.Get("WWW-Authenticate") != challenge.Authenticate() {
		t.Fatalf("got %+v", asked)
	}
	hash := s.chain.Pay(wallet, challenge.AmountUnits).Hex()

	answers := make([]answer, 32)
	var race sync.WaitGroup
	for i := range answers {
		race.Go(func() { answers[i] = s.create(spellings(hash)[i%4]) })
	}
	race.Wait()
	statuses, created := map[int]int{}, pad.Created{}
	for _, a := range answers {
		if statuses[a.status]++; a.status == 201 {
			created = decode[pad.Created](s, a.body)
		}
	}
	if !maps.Equal(statuses, map[int]int{201: 1, 409: 31}) {
		t.Fatalf("the race ended in %v", statuses)
	}
	s.handOver(created)

	s.daemon.Kill()
	s.daemon.Restart()
	for _, spelling := range spellings(hash) {
		s.expect(s.create(spelling), 409, redeemed)
	}
	signed := s.padlock("pay", "--tx", hash)
	s.expect(s.create(signed), 409, redeemed)
	for _, malformed := range []string{hash[2:], "0X" + hash[2:], "0x00" + hash[2:], hash + "00"} {
		s.expect(s.create(malformed), 400, "invalid transaction format")
	}
}

// handOver fills and seals the pad, and reads it back against the writer's head.
func (s *shop) handOver(created pad.Created) {
	c, err := client.New(client.Config{URL: s.daemon.URL})
	blocks, chain := pad.Demo()
	for i := 0; err == nil && i < len(blocks); i++ {
		_, err = c.Append(s.Context(), created.PadID, created.WriteKey, blocks[i], nil)
	}
	if err == nil {
		_, err = c.Seal(s.Context(), created.PadID, created.WriteKey, &chain.Head)
	}
	if err == nil {
		_, err = c.ReadLink(s.Context(), c.Link(created.PadID, created.ReadTicket, chain.Head), nil)
	}
	if err != nil {
		s.Fatal(err)
	}
}

func TestRefusalsConsumeNothing(t *testing.T) {
	s := openShop(t, "PAYMENT_PROOF=signed")
	signed := func(hash string) string { return s.padlock("pay", "--tx", hash) }
	s.expect(s.create(signed(s.chain.Pay(wallet, simchain.Funds+1).Hex())), 402, "transaction reverted")
	s.expect(s.create(signed(s.chain.Pay(wallet, price-1).Hex())), 402, "underpaid: 1999 units")
	s.expect(s.create(signed(s.chain.Pay(s.chain.Payer, price).Hex())), 402, "no USDC transfer")

	hash := s.chain.Pay(wallet, price).Hex()
	s.expect(s.create(hash), 402, "signature required")
	s.expect(s.create(signed(hash), pad.HeaderIdempotencyKey, "short"), 400, "at least 32")
	s.expect(s.create(signed(hash)), 201, "pad_id")
}

func TestALostReplyIsRecoveredAfterARestart(t *testing.T) {
	s := openShop(t)
	hash, key := s.chain.Pay(wallet, price).Hex(), pad.NewSecret()
	first := s.expect(s.create(hash, pad.HeaderIdempotencyKey, key), 201, "pad_id")
	s.daemon.Kill()
	s.daemon.Restart("REQUIRED_USDC_UNITS=9000")
	s.expect(s.create(hash, pad.HeaderIdempotencyKey, key), 201, first.body)
	s.expect(s.create(hash, pad.HeaderIdempotencyKey, pad.NewSecret()), 409, redeemed)

	second := s.chain.Pay(wallet, 9000).Hex()
	s.expect(s.create(second, pad.HeaderIdempotencyKey, key), 422, "different request")
	s.expect(s.create(second), 201, "pad_id")
}

func TestAReorganisedPaymentIsAwaitedAndSpentOnce(t *testing.T) {
	s := openShop(t)
	parent := s.chain.Commit()
	spent := s.chain.Pay(wallet, price).Hex()
	s.expect(s.create(spent), 201, "pad_id")
	orphaned := s.chain.Pay(wallet, price).Hex()
	s.chain.Reorg(parent)
	s.expectTakings(0)

	answered := make(chan answer, 1)
	go func() { answered <- s.create(orphaned) }()
	s.expect(s.create(spent), 409, redeemed)
	if len(answered) > 0 {
		t.Fatalf("answered while the payment was in no block: %+v", <-answered)
	}
	s.chain.Commit()
	s.expect(<-answered, 201, "pad_id")
	s.expect(s.create(spent), 409, redeemed)
}

func TestABoundPaymentStaysBoundAcrossAPriceCut(t *testing.T) {
	s := openShop(t)
	quoted := decode[payments.Challenge](s, s.create("").body)
	s.daemon.Restart("REQUIRED_USDC_UNITS=1000")
	hash := s.chain.Pay(wallet, quoted.BoundAmountUnits).Hex()
	s.expect(s.create(hash), 402, "signature required")
	_, signature, _ := strings.Cut(s.padlock("pay", "--tx", hash), ".")
	s.expect(s.create(hash, pad.HeaderPaymentSignature, signature), 201, "pad_id")
}
