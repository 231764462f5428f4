package handoff

import (
	"fmt"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

// Outline returns the blocks of a handoff and says what each holds. If received
// is nil, it outlines the encrypted pad that could not be opened.
func Outline(verified *client.Verified, received *Received) ([]pad.Block, []string) {
	if received == nil {
		labels := []string{"cover envelope"}
		for range verified.Blocks()[1:] {
			labels = append(labels, "ciphertext")
		}
		return verified.Blocks(), labels
	}
	content := received.Blocks[1 : len(received.Blocks)-received.indexBlocks]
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
	return received.Blocks, labels
}

func contentLabels(content []pad.Block, items []Item) []string {
	names, labels := Names(items), make([]string, len(content))
	item, used := 0, 0 // the item that the next byte belongs to, and how much of it came before
	for i, block := range content {
		others := -1
		for room := len(block.Payload); room > 0; {
			if used == len(items[item].Data) {
				item, used = item+1, 0
				continue
			}
			if others++; others == 0 {
				if labels[i] = names[item]; used > 0 {
					labels[i] += " (continued)"
				}
			}
			taken := min(room, len(items[item].Data)-used)
			room, used = room-taken, used+taken
		}
		if others > 0 {
			labels[i] += fmt.Sprintf(" and %d more", others)
		}
	}
	return labels
}
