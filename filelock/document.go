package filelock

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	formatVersion = 1
	utf8BOM       = "\uFEFF"
)

// document is a verified state file.
type document struct {
	// legacy marks a file of Locker-MCP's, which has no hashes.
	legacy  bool
	plain   plainFiles
	records map[string]Record
	scopes  []ScopeEvent
	// Members that other tools added are written back as they were.
	extra      jsontext.Value
	entryExtra map[string]jsontext.Value
}

type storedDocument struct {
	Version int            `json:"version"`
	Scopes  []ScopeEvent   `json:"scopeHistory,omitempty"`
	Extra   jsontext.Value `json:",inline"`
	Entries []storedEntry  `json:"entries"`
}

type storedEntry struct {
	Record
	Extra jsontext.Value `json:",inline"`
}

func newDocument() *document {
	return &document{plain: plainFiles{}, records: map[string]Record{}, entryExtra: map[string]jsontext.Value{}}
}

func (d *document) get(name string) Record {
	if record, ok := d.records[name]; ok {
		return record
	}
	return untracked(name)
}

func (d *document) sorted() []Record {
	records := make([]Record, 0, len(d.records))
	for _, name := range slices.Sorted(maps.Keys(d.records)) {
		records = append(records, d.records[name])
	}
	return records
}

func (p *Project) load() (*document, error) { return p.parseRead(p.read(StateFile)) }

// parseRead takes the outcome of reading a state file. Only a missing file is empty.
func (p *Project) parseRead(data []byte, err error) (*document, error) {
	if isAbsent(err) {
		return newDocument(), nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the lock state: %w", err)
	}
	data = bytes.TrimPrefix(data, []byte(utf8BOM))
	var stored storedDocument
	err = json.Unmarshal(data, &stored, json.RejectUnknownMembers(true))
	if stored.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d and this release reads up to %d; upgrade Padlock",
			StateFile, stored.Version, formatVersion)
	}
	var doc *document
	if err == nil {
		doc, err = p.verify(stored)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w. It was left as it is; a person must repair it, as with 'git restore %s'",
			ErrDamaged, explainJSON(data, err), StateFile)
	}
	return doc, nil
}

// explainJSON adds the line to a syntax error.
func explainJSON(data []byte, err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case bytes.Contains(data, []byte("\n<<<<<<< ")):
		return errors.New("it holds an unresolved merge conflict")
	case bytes.IndexByte(data, 0) >= 0:
		return errors.New("it holds NUL bytes; it must be saved as UTF-8")
	case errors.As(err, &syntax):
		return fmt.Errorf("line %d: %w",
			1+bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n")), syntax.Err)
	}
	return err
}

func (p *Project) verify(stored storedDocument) (*document, error) {
	if stored.Entries == nil {
		return nil, errors.New(`it has no "entries" list`)
	}
	doc := newDocument()
	doc.legacy, doc.scopes, doc.extra = stored.Version == 0, stored.Scopes, stored.Extra
	for _, entry := range stored.Entries {
		if err := p.admit(doc, entry); err != nil {
			return nil, fmt.Errorf("entry %.200q: %w", entry.FilePath, err)
		}
	}
	return doc, verifyScopes(doc.scopes)
}

func (p *Project) admit(doc *document, entry storedEntry) error {
	record := entry.Record
	err := record.validate()
	if err != nil {
		return err
	}
	if doc.legacy {
		record, err = p.readLegacy(doc, record)
	} else if _, taken := doc.records[record.FilePath]; taken {
		err = errors.New("it appears twice; keep one")
	} else {
		err = record.verify()
	}
	doc.records[record.FilePath] = record
	if len(entry.Extra) > 0 {
		doc.entryExtra[record.FilePath] = entry.Extra
	}
	return err
}

// encode sorts the entries and gives each field and each event a line, so that
// a change touches few lines and branches merge.
func (d *document) encode() ([]byte, error) {
	stored := storedDocument{
		Version: formatVersion, Scopes: d.scopes, Extra: d.extra, Entries: make([]storedEntry, 0, len(d.records)),
	}
	for _, record := range d.sorted() {
		stored.Entries = append(stored.Entries, storedEntry{record, d.entryExtra[record.FilePath]})
	}
	compact, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	out := indent(compact)
	if len(out) > MaxFileBytes {
		return nil, fmt.Errorf("%s would be too big: it %w", StateFile, errTooLarge)
	}
	return out, nil
}

// indent spreads compact JSON over lines down to the depth of a history list.
// The library can only indent all the way down.
func indent(compact []byte) []byte {
	const historyDepth = 4
	out := make([]byte, 0, len(compact)*5/4)
	depth, inString := 0, false
	breakLine := func() { out = append(out, "\n        "[:1+2*depth]...) }
	for i := 0; i < len(compact); i++ {
		c := compact[i]
		if !inString && (c == '}' || c == ']') {
			if depth--; depth < historyDepth {
				breakLine()
			}
		}
		out = append(out, c)
		switch {
		case c == '\\':
			i++
			out = append(out, compact[i])
		case c == '"':
			inString = !inString
		case inString:
		case c == ':':
			out = append(out, ' ')
		case c == '{' || c == '[' || c == ',':
			if c != ',' {
				depth++
			}
			if depth <= historyDepth {
				breakLine()
			} else if c == ',' {
				out = append(out, ' ')
			}
		}
	}
	return append(out, '\n')
}
