// Package manual_test holds the manual to the product: it runs the commands
// that the pages show, and follows their links.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// A page is what the tests need from one Markdown file.
type page struct {
	blocks  []block
	links   []string
	anchors []string
}

// A block is a fenced piece of code or output.
type block struct{ language, text string }

var (
	imageSource = regexp.MustCompile(`<img src="([^"]+)"`)
	// GitHub makes a heading's anchor by dropping these characters.
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

// readPage parses a file, which is named from the top of the checkout.
func readPage(t *testing.T, name string) page {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(testbin.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	var p page
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, block{string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			title := notInAnchors.ReplaceAllString(string(node.Lines().Value(source)), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(strings.ToLower(title), " ", "-"))
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, image := range imageSource.FindAllSubmatch(source, -1) {
		p.links = append(p.links, string(image[1]))
	}
	return p
}

// block returns the first block in a language that holds the given words.
func (p page) block(t *testing.T, language, words string) string {
	t.Helper()
	for _, b := range p.blocks {
		if b.language == language && strings.Contains(b.text, words) {
			return b.text
		}
	}
	t.Fatalf("the page has no %s block with %q", language, words)
	return ""
}
