package demo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/padlock-kit/padlock/pad"
)

// host stands in for a daemon, so that padlock need not link one. It has one inbox and checks
// nothing, which the tour can afford because the members trust no daemon.
type host struct {
	mu      sync.Mutex
	members map[string]pad.Member
	pads    map[string][]pad.Block
	tasks   []*pad.Task
}

func (h *host) RoundTrip(request *http.Request) (*http.Response, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	body, err := h.answer(request)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusOK, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}

func (h *host) answer(request *http.Request) ([]byte, error) {
	route, rest, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/v1/"), "/")
	id, _, _ := strings.Cut(rest, "/")
	switch {
	case route == "members" && id == "":
		var join pad.JoinRequest
		if err := json.NewDecoder(request.Body).Decode(&join); err != nil {
			return nil, err
		}
		h.members[join.Name] = pad.Member{Card: join.Card}
		return json.Marshal(h.members[join.Name])
	case route == "members":
		return json.Marshal(h.members[id])
	case route == "deposits":
		return h.deposit(request.Body)
	case route == "pads" && id != "":
		return h.export(id), nil
	case route == "inbox":
		waiting := h.find(func(t *pad.Task) bool { return t.State == pad.TaskWaiting })
		waiting.State, waiting.Claim = pad.TaskTaken, waiting.Claim+1
		return json.Marshal(pad.Taken{Task: waiting})
	case route == "tasks":
		task := h.task(id)
		if path.Base(rest) == string(pad.ActRefuse) {
			task.State = pad.TaskFailed
		}
		return json.Marshal(task)
	}
	features := []pad.Feature{pad.FeatureDeposit, pad.FeatureExport, pad.FeatureInbox}
	return json.Marshal(pad.Health{Status: "ok", Features: features})
}

func (h *host) find(fits func(*pad.Task) bool) *pad.Task {
	return h.tasks[slices.IndexFunc(h.tasks, fits)]
}

func (h *host) task(padID string) *pad.Task {
	return h.find(func(t *pad.Task) bool { return t.PadID == padID })
}

// deposit takes a task for the worker, or that worker's success.
func (h *host) deposit(body io.Reader) ([]byte, error) {
	archive, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	request, blocks, err := pad.ParseArchive[pad.DepositRequest](archive)
	if err != nil {
		return nil, err
	}
	id, delivery := fmt.Sprint("pad-", len(h.pads)), request.Delivery
	h.pads[id] = blocks
	message := pad.Message{PadID: id, Head: h.head(id), Kind: delivery.Kind, Role: delivery.Role}
	if delivery.Kind == pad.KindTask {
		message.Role = pad.AsSender
		h.tasks = append(h.tasks, &pad.Task{
			PadID: id, From: plannerName, To: delivery.To, State: pad.TaskWaiting, Messages: []pad.Message{message},
		})
	} else {
		task := h.task(delivery.Task)
		task.State, task.Messages = pad.TaskDone, append(task.Messages, message)
	}
	created := pad.Created{PadID: id, WriteKey: pad.NewSecret(), ReadTicket: pad.NewSecret()}
	return json.Marshal(pad.Deposited{Created: created, State: pad.Sealed, HeadHash: h.head(id)})
}

func (h *host) export(id string) []byte {
	manifest := pad.Manifest{PadID: id, State: pad.Sealed, BlockCount: len(h.pads[id]), HeadHash: h.head(id)}
	for _, block := range h.pads[id] {
		manifest.TotalBytes += int64(len(block.Payload))
	}
	return pad.EncodeArchive(manifest, h.pads[id])
}

func (h *host) head(id string) pad.Hash { return h.pads[id][len(h.pads[id])-1].Hash }

// tamper changes a task's text. If thorough is set, it also recomputes every hash, and the head that it hands out.
func (h *host) tamper(id, from, to string, thorough bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	text := &h.pads[id][1]
	text.Payload = bytes.Replace(text.Payload, []byte(from), []byte(to), 1)
	if thorough {
		pad.Stamp(h.pads[id])
		h.task(id).Messages[0].Head = h.head(id)
	}
}
