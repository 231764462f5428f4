package httpapi

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// appendSlice writes a [pad.Slice]. Reads spend most of their time here, and
// encoding/json takes several times as long.
func appendSlice(dst []byte, query rules.Query, total int, blocks []store.Block) []byte {
	to := query.From
	if len(blocks) > 0 {
		to = min(query.To, int64(total-1))
	}
	dst = appendText(append(dst, `{"pad_id":`...), query.PadID)
	dst = strconv.AppendInt(append(dst, `,"from":`...), query.From, 10)
	dst = strconv.AppendInt(append(dst, `,"to":`...), to, 10)
	dst = strconv.AppendInt(append(dst, `,"count":`...), int64(len(blocks)), 10)
	dst = strconv.AppendInt(append(dst, `,"total_blocks":`...), int64(total), 10)
	dst = append(dst, `,"blocks":[`...)
	for i := range blocks {
		block := &blocks[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendInt(append(dst, `{"seq":`...), int64(block.Seq), 10)
		dst = hex.AppendEncode(append(dst, `,"prev_hash":"`...), block.Prev[:])
		dst = hex.AppendEncode(append(dst, `","curr_hash":"`...), block.Hash[:])
		dst = appendText(append(dst, `","content_type":`...), block.ContentType)
		dst = base64.StdEncoding.AppendEncode(append(dst, `,"payload_b64":"`...), block.Payload)
		dst = append(dst, `","payload_utf8":`...)
		if utf8.Valid(block.Payload) {
			dst = appendText(dst, block.Payload)
		} else {
			dst = append(dst, "null"...)
		}
		dst = append(strconv.AppendInt(append(dst, `,"created_at":`...), block.CreatedAt, 10), '}')
	}
	return append(dst, "]}"...)
}

// appendAppended writes the other reply that is common enough to matter.
func appendAppended(dst []byte, appended pad.Appended) []byte {
	dst = appendText(append(dst, `{"pad_id":`...), appended.PadID)
	dst = strconv.AppendInt(append(dst, `,"seq":`...), int64(appended.Seq), 10)
	return append(hex.AppendEncode(append(dst, `,"curr_hash":"`...), appended.CurrHash[:]), `"}`...)
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	// The error only says that a content type was not UTF-8 and got U+FFFD.
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}
