package opencmd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/padlock-kit/padlock/task"
)

const (
	// maxDiffCost keeps a diff within what the page lays out. A diff costs its bytes, and lineCost for each line.
	maxDiffCost = 16 << 20
	// maxFileCost keeps one generated file from crowding out all that follow it.
	maxFileCost = maxDiffCost / 4
	lineCost    = 32
)

type reviewAnswer struct {
	task.ReviewReport
	DiffBytes int `json:"diff_bytes"`
	// DiffWhole says that the diff leaves no file out.
	DiffWhole bool `json:"diff_whole"`
}

// review makes the checks of 'padlock review' in the working directory, with no rerun and no merge.
func (s *server) review(r *http.Request) (any, error) {
	shown, err := decode[struct{ Result int }](r)
	if err != nil {
		return nil, err
	}
	s.reviewing.Lock()
	defer s.reviewing.Unlock()
	ctx, at := r.Context(), place{r.PathValue("id"), shown.Result}
	var report task.ReviewReport
	if s.links != nil {
		report, err = s.links.review(ctx)
	} else {
		report, err = s.tasks.review(ctx, at)
	}
	if err != nil || report.Changes == nil {
		return reviewAnswer{ReviewReport: report}, err
	}
	diff, whole, err := shownDiff(ctx, report)
	s.diffs.Add(at, diff)
	return reviewAnswer{ReviewReport: report, DiffBytes: len(diff), DiffWhole: whole}, err
}

func shownDiff(ctx context.Context, report task.ReviewReport) (diff []byte, whole bool, err error) {
	patch := report.OpenDiff(ctx)
	defer patch.Close()
	return fittingFiles(patch)
}

// fittingFiles returns those files of git's patch that fit, each of them whole. No line of a file can
// pass for the start of the next, because git puts a sign before each.
func fittingFiles(patch io.Reader) (kept []byte, whole bool, _ error) {
	reader := bufio.NewReader(patch)
	var fileStart, fileCost, earlierCost int
	whole = true
	for startsLine := true; ; {
		part, err := reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) && !errors.Is(err, io.EOF) {
			return nil, false, err
		}
		if startsLine && bytes.HasPrefix(part, []byte("diff --git ")) {
			if fileCost <= maxFileCost {
				earlierCost += fileCost
			}
			fileStart, fileCost = len(kept), 0
		}
		fileCost += len(part) + lineCost
		switch {
		case fileCost > maxFileCost:
			kept, whole = kept[:fileStart], false
		case earlierCost+fileCost > maxDiffCost:
			return kept[:fileStart], false, nil
		default:
			kept = append(kept, part...)
		}
		if errors.Is(err, io.EOF) {
			return kept, whole, nil
		}
		startsLine = err == nil
	}
}

func (s *server) diff(r *http.Request) (any, error) {
	at, err := placeOf(r)
	diff, found := s.diffs.Get(at)
	if err != nil || !found {
		return nil, errNotHere
	}
	return download{bytes.NewReader(diff)}, nil
}
