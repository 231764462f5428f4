package terminal_test

import (
	"fmt"

	"github.com/padlock-kit/padlock/internal/terminal"
)

func Example() {
	text := "é \"日本\"\x1b[2J\r\u009b\u202e\xff\nnext"
	fmt.Println(terminal.EscapeLine(text))
	fmt.Println(terminal.EscapeText(text))
	// Output:
	// é "日本"\x1b[2J\r\u009b\u202e\xff\nnext
	// é "日本"\x1b[2J\r\u009b\u202e\xff
	// next
}
