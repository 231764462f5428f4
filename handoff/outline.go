package handoff

import (
	"fmt"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

// Outline returns the blocks of a handoff and says what each holds. If received
// is nil, it outlines the encrypted pad that could not be opened.
func Outline(verified *client.Verified, received *Received) ([]pad.Frame, []string) {
	if received == nil {
		labels := []string{"cover envelope"}
		for range verified.Contents().Frames[1:] {
			labels = append(labels, "ciphertext")
		}
		return verified.Contents().Frames, labels
	}
	content := received.chain.Frames[1 : len(received.chain.Frames)-received.indexBlocks]
	if received.Signature != nil {
		content = content[:len(content)-1]
	}
	labels := append([]string{"envelope"}, contentLabels(content, received.Items)...)
	for range received.indexBlocks {
		labels = append(labels, "index")
	}
	if received.Signature != nil {
		labels = append(labels, "signature")
	}
	return received.chain.Frames, labels
}

func contentLabels(content []pad.Frame, items []Item) []string {
	names, labels := Names(items), make([]string, len(content))
	item, used := 0, 0 // the item that the next byte belongs to, and how much of it came before
	for i, block := range content {
		others := -1
		for room := block.Size; room > 0; {
			if used == int(items[item].Size()) {
				item, used = item+1, 0
				continue
			}
			others++
			if others == 0 {
				labels[i] = names[item]
				if used > 0 {
					labels[i] += " (continued)"
				}
			}
			taken := min(room, int(items[item].Size())-used)
			room, used = room-taken, used+taken
		}
		if others > 0 {
			labels[i] += fmt.Sprintf(" and %d more", others)
		}
	}
	return labels
}
