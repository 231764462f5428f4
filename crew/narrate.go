package crew

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// claudeEvent is what matters of one line of Claude Code's stream-json output.
type claudeEvent struct {
	Type    string
	Message struct {
		Content []struct {
			Text, Name string
			Input      json.RawMessage
		}
	}
	Subtype string
	IsError bool `json:"is_error"`
}

// Narrate turns Claude Code's events into lines that a person can follow. It stands at the end of a
// pipe, where Claude Code's exit code is lost, so it fails unless the events end in a success.
func Narrate(events io.Reader, out io.Writer) error {
	outcome := errors.New("the agent ended with no result")
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadBytes('\n')
		var event claudeEvent
		malformed := json.Unmarshal(line, &event) != nil
		switch {
		case malformed && event.Type == "":
			fmt.Fprintf(out, "%s", line)
		case event.Type == "result" && !event.IsError && event.Subtype == "success":
			outcome = nil
		case event.Type == "result":
			outcome = fmt.Errorf("the agent ended with an error (%s)", event.Subtype)
		case event.Type == "assistant":
			for _, part := range event.Message.Content {
				if part.Name != "" {
					fmt.Fprintf(out, "> %s %.200s\n", part.Name, part.Input)
				} else if part.Text != "" {
					fmt.Fprintln(out, part.Text)
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return outcome
		} else if err != nil {
			return err
		}
	}
}
