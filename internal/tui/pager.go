package tui

// Pager scrolls through lines, and knows whether all of them have been in view.
type Pager struct {
	lines  []string
	height int
	top    int // the first line in view
	seen   int // how many lines from the start have been in view
}

// NewPager returns a pager at the start of lines, which shows height of them at a time.
func NewPager(lines []string, height int) Pager {
	p := Pager{lines: lines, height: height}
	p.scroll(0)
	return p
}

// Press scrolls if key is one that scrolls, and ignores any other.
func (p *Pager) Press(key string) {
	switch key {
	case "down", "j":
		p.scroll(1)
	case "up", "k":
		p.scroll(-1)
	case "space", "pgdown":
		p.scroll(p.height)
	case "pgup":
		p.scroll(-p.height)
	}
}

func (p *Pager) scroll(by int) {
	p.top = max(min(p.top+by, len(p.lines)-p.height), 0)
	p.seen = max(p.seen, p.top+p.height)
}

// View returns the lines that are in view.
func (p *Pager) View() []string { return p.lines[p.top : len(p.lines)-p.Below()] }

// Below counts the lines under those in view.
func (p *Pager) Below() int { return max(len(p.lines)-p.top-p.height, 0) }

// SeenToEnd reports whether every line has been in view.
func (p *Pager) SeenToEnd() bool { return p.seen >= len(p.lines) }
