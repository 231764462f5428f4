package opencmd

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// work is what one page shows: a task's thread, or the pads of links.
type work struct {
	// Summary is nil for links.
	Summary  *task.Summary `json:"summary,omitempty"`
	Messages []message     `json:"messages"`
	// Task and Result are the positions of those pads, or -1.
	Task       int      `json:"task"`
	Result     int      `json:"result"`
	Reviewable bool     `json:"reviewable"`
	Actions    []string `json:"actions"`
}

type message struct {
	Kind       pad.MessageKind `json:"kind"`
	From       string          `json:"from"`
	SignedAt   time.Time       `json:"signed_at"`
	TotalBytes int64           `json:"total_bytes"`
}

func (s *server) describe(r *http.Request) (any, error) {
	if s.links != nil {
		return s.links.work, nil
	}
	ctx, id := r.Context(), r.PathValue("id")
	thread, err := s.tasks.fetch(ctx, id)
	if err != nil {
		return nil, err
	}
	described := s.tasks.describe(thread)
	first, err := s.open(ctx, place{id, 0})
	if err != nil {
		return nil, err
	}
	described.Reviewable = task.IsReviewRequest(first.Received)
	if described.Result >= 0 && !described.Reviewable && thread.Status.State != pad.TaskCancelled {
		result, err := s.open(ctx, place{id, described.Result})
		if err != nil {
			return nil, err
		}
		_, described.Reviewable = task.StatusOf(result.Received)
	}
	return described, nil
}

// open returns a verified pad, which the server closes.
func (s *server) open(ctx context.Context, at place) (*opened, error) {
	if s.links != nil {
		return s.links.pad(at.seq)
	}
	shared, err, _ := s.opening.Do(fmt.Sprint(at), func() (any, error) {
		if kept, found := s.pads.Get(at); found {
			return kept, nil
		}
		// Other requests may be waiting for the same pad, so the end of this one must not stop the fetch.
		received, err := s.tasks.open(context.WithoutCancel(ctx), at)
		if err != nil {
			return nil, err
		}
		fetched := newOpened(received, vouched)
		s.pads.Add(at, fetched)
		return fetched, nil
	})
	if err != nil {
		return nil, err
	}
	return shared.(*opened), nil
}

func placeOf(r *http.Request) (place, error) {
	seq, err := strconv.Atoi(r.PathValue("seq"))
	if err != nil {
		return place{}, errNotHere
	}
	return place{r.PathValue("id"), seq}, nil
}
