package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/padlock-kit/padlock/pad"
)

const (
	demo = "/v1/pads/" + pad.DemoID
	// harmlessBody is not JSON, so even an unguarded daemon stores nothing.
	harmlessBody = "padlock probe"
)

type check struct {
	method, target string
	expect         string
	judge          func(answer) error
}

func checks() []check {
	all := []check{
		{http.MethodGet, "/health", "served", healthy},
		{http.MethodGet, demo + "/manifest", "the demo's head", namesDemoHead},
		{http.MethodGet, demo + "/blocks", "chain verified", holdsDemoChain},
		{http.MethodHead, "/health", "served", served},
	}
	for _, request := range [][2]string{
		{http.MethodPost, "/v1/pads"},
		{http.MethodPost, "/v1/deposits"},
		{http.MethodPost, demo + "/append"},
		{http.MethodPost, demo + "/tickets"},
		{http.MethodPut, demo + "/blocks"},
		{http.MethodDelete, demo + "/manifest"},
		{http.MethodOptions, "/health"},
		{http.MethodGet, "/"},
		{http.MethodGet, "/docs"},
		{http.MethodGet, "/openapi.json"},
		{http.MethodGet, "/metrics"},
		{http.MethodGet, demo + "/export"},
		{http.MethodGet, "/v1/pads/other/manifest"},
		{http.MethodGet, "/HEALTH"},
		{http.MethodGet, "//health"},
		{http.MethodGet, "/health/"},
		{http.MethodGet, "/%68ealth"},
		{http.MethodGet, "/x/../health"},
		{http.MethodGet, "/v1/pads/x%2F..%2F" + pad.DemoID + "/blocks"},
	} {
		all = append(all, check{request[0], request[1], "refused", refusedByEdge})
	}
	return all
}

func served(got answer) error {
	if got.status != http.StatusOK {
		return errors.New("not served")
	}
	return nil
}

func decodeServed[T any](got answer) (body T, err error) {
	if err := served(got); err != nil {
		return body, err
	}
	if err := json.Unmarshal(got.body, &body); err != nil {
		return body, fmt.Errorf("not a daemon's reply: %w", err)
	}
	return body, nil
}

func healthy(got answer) error {
	health, err := decodeServed[pad.Health](got)
	// A degraded daemon serves. It has only turned someone away in the last minutes.
	if err == nil && health.Status != "ok" && health.Status != "degraded" {
		return fmt.Errorf("the status is %.40q", health.Status)
	}
	return err
}

func namesDemoHead(got answer) error {
	manifest, err := decodeServed[pad.Manifest](got)
	if err != nil {
		return err
	}
	return isDemoHead(manifest.HeadHash)
}

func holdsDemoChain(got answer) error {
	slice, err := decodeServed[pad.Slice](got)
	if err != nil {
		return err
	}
	blocks := make([]pad.Block, len(slice.Blocks))
	for i, block := range slice.Blocks {
		blocks[i] = pad.Block{Hash: block.CurrHash, Payload: block.Payload}
	}
	chain, err := pad.Verify(blocks)
	if err != nil {
		return err
	}
	return isDemoHead(chain.Head)
}

func isDemoHead(head pad.Hash) error {
	if _, chain := pad.Demo(); head != chain.Head {
		return fmt.Errorf("the head %s is not the demo's", head)
	}
	return nil
}

// refusedByEdge accepts no refusal by the daemon: the request would have reached it.
func refusedByEdge(got answer) error {
	var problem pad.Problem
	if got.status != http.StatusForbidden || json.Unmarshal(got.body, &problem) != nil || problem.Code != "forbidden" {
		return errors.New("not refused by the edge")
	}
	return nil
}
