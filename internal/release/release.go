// Package release names the release that this source builds.
package release

// Version is what every program reports.
const Version = "0.3.0"
