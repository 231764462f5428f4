//go:build !linux

package relay

import "github.com/padlock-kit/padlock/internal/desk"

// Serve runs only in a Linux container.
func Serve() error { return desk.ErrOutside }
