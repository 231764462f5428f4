package filelock

import "context"

// Forge appends a well-chained event that no rule has approved, as a program
// that rewrites the state file could. The event takes the file's present hash.
func (p *Project) Forge(ctx context.Context, name string, e Event) error {
	return p.transact(ctx, Actor{Name: "forger"}, func(tx *transaction) error {
		content, err := p.read(name)
		e.ContentHash = digest(content)
		r := tx.doc.get(name)
		tx.record(&r, e)
		return err
	})
}

// Reencode parses a state file and writes it out again.
func (p *Project) Reencode(state []byte) (out []byte, legacy bool, err error) {
	doc, err := p.parseRead(state, nil)
	if err != nil {
		return nil, false, err
	}
	out, err = doc.encode()
	return out, doc.legacy, err
}
