package main_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

// BenchmarkPaidCreation has 16 clients buy pads from a daemon whose node is on loopback.
func BenchmarkPaidCreation(b *testing.B) {
	for _, pads := range []int{1000, 10000} {
		b.Run(fmt.Sprint(pads), func(b *testing.B) {
			node := paytest.Start(b)
			d, transport := testdaemon.Start(b, paidSettings(node)...), &http.Transport{MaxIdleConnsPerHost: 16}
			for b.Loop() {
				var group errgroup.Group
				group.SetLimit(16)
				for range pads {
					group.Go(func() error { return buy(transport, d.URL, node.Pay(common.Address{1}, 2000)) })
				}
				if err := group.Wait(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(pads*b.N)/b.Elapsed().Seconds(), "pads/s")
		})
	}
}

func buy(transport http.RoundTripper, url string, payment common.Hash) error {
	request, err := http.NewRequest(http.MethodPost, url+"/v1/pads", nil)
	if err != nil {
		return err
	}
	request.Header.Set(pad.HeaderPaymentProof, payment.Hex())
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusCreated {
		return fmt.Errorf("%s: %s", response.Status, reply)
	}
	return err
}
