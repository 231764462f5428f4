package demo

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"

	"github.com/padlock-kit/padlock/pad"
)

const padID = "tour"

// host stands in for a daemon, so that padlock need not link one. It holds a
// single pad, and serves whatever the tour has put in it.
type host struct{ blocks []pad.Block }

func (h *host) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := h.answer(request)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusOK, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

func (h *host) answer(request *http.Request) ([]byte, error) {
	switch path.Base(request.URL.Path) {
	case "deposits":
		return h.deposit(request.Body)
	case "export":
		manifest := pad.Manifest{PadID: padID, State: pad.Sealed, BlockCount: len(h.blocks), HeadHash: h.head()}
		for _, block := range h.blocks {
			manifest.TotalBytes += int64(len(block.Payload))
		}
		return pad.EncodeArchive(manifest, h.blocks), nil
	}
	return json.Marshal(pad.Health{Status: "ok", Features: []pad.Feature{pad.FeatureDeposit, pad.FeatureExport}})
}

func (h *host) deposit(body io.Reader) ([]byte, error) {
	archive, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if _, h.blocks, err = pad.ParseArchive[pad.DepositRequest](archive); err != nil {
		return nil, err
	}
	created := pad.Created{PadID: padID, WriteKey: pad.NewSecret(), ReadTicket: pad.NewSecret()}
	return json.Marshal(pad.Deposited{Created: created, State: pad.Sealed, HeadHash: h.head()})
}

func (h *host) head() pad.Hash { return h.blocks[len(h.blocks)-1].Hash }
