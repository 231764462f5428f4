package opencmd

import (
	"bytes"
	"errors"
	"slices"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxMarkdownBytes bounds the parser's time, which on some texts grows with the square of
// their length. The page shows a longer text as it was written.
const maxMarkdownBytes = 64 << 10

// A short text can stand for a huge one, by repeating a long link or by leaving a wide table's rows empty.
const (
	maxRenderedBytes = 1 << 20
	maxTableCells    = 200_000
)

var errTooIntricate = errors.New("the text is too intricate to render")

// tree is rendered Markdown. The page builds elements from it, because its policy forbids parsing markup.
type tree struct {
	Tag        string            `json:"tag,omitempty"`
	Text       string            `json:"text,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Children   []tree            `json:"children,omitempty"`
}

// parseMarkdown reads GitHub's dialect. It leaves out the parsers of raw HTML, so that HTML and its comments
// stay visible as text. A message keeps its line breaks, as a comment on a forge does.
func parseMarkdown(source []byte, isMessage bool) (tree, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), source)
	if err != nil {
		return tree{}, err
	}
	var columns int
	for line := range bytes.Lines(source) {
		columns = max(columns, bytes.Count(line, []byte("|")))
	}
	if columns*bytes.Count(source, []byte("\n")) > maxTableCells {
		return tree{}, errTooIntricate
	}
	converter := goldmark.New(goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)), goldmark.WithExtensions(extension.GFM))
	if isMessage {
		converter.Renderer().AddOptions(goldhtml.WithHardWraps())
	}
	var rendered rendering
	if err := converter.Convert(source, &rendered); err != nil {
		return tree{}, err
	}
	nodes, err := html.ParseFragment(&rendered.html, &html.Node{
		Type: html.ElementNode, Data: "div", DataAtom: atom.Div,
	})
	root := tree{Tag: "div"}
	for _, node := range nodes {
		root.Children = append(root.Children, treeOf(node))
	}
	return root, err
}

// rendering is a buffer that refuses more than maxRenderedBytes.
type rendering struct{ html bytes.Buffer }

func (r *rendering) Write(data []byte) (int, error) {
	if r.html.Len()+len(data) > maxRenderedBytes {
		return 0, errTooIntricate
	}
	return r.html.Write(data)
}

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
}

func treeOf(node *html.Node) tree {
	if node.Type != html.ElementNode {
		return tree{Text: node.Data}
	}
	result := tree{Tag: node.Data, Attributes: map[string]string{}}
	for _, attribute := range node.Attr {
		result.Attributes[attribute.Key] = attribute.Val
	}
	for child := range node.ChildNodes() {
		result.Children = append(result.Children, treeOf(child))
	}
	return result
}
