// Package phrase words numbers, lists and times for people.
package phrase

import (
	"fmt"
	"strings"
	"time"
)

// Count returns "1 file" or "2 files". The noun must form its plural with "s".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Size returns a number of bytes as "512 B", "1.5 KiB", "200.0 MiB" or "10.0 GiB".
func Size(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	case bytes < 1<<30:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}

// List joins the first ten names with commas, and counts the rest.
func List(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Time returns Unix seconds as a time in UTC, such as "2027-01-02T13:00:00Z".
func Time(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

// Span returns a length of time in its largest whole unit: "45s", "12m", "3h" or "7d".
func Span(length time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case length < time.Minute:
		return fmt.Sprintf("%ds", max(length, 0)/time.Second)
	case length < time.Hour:
		return fmt.Sprintf("%dm", length/time.Minute)
	case length < 2*day:
		return fmt.Sprintf("%dh", length/time.Hour)
	}
	return fmt.Sprintf("%dd", length/day)
}
