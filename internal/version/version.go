// Package version identifies this build.
package version

import "strconv"

// The Makefile sets these with -ldflags.
var (
	commit    string
	committed string
)

const release = "0.1.0"

// String returns the release and, if it is known, the commit.
func String() string {
	if commit == "" {
		return release
	}
	return release + "+" + commit
}

// Stamp orders builds: it is the time of the commit, or zero if that is unknown.
func Stamp() int64 {
	stamp, _ := strconv.ParseInt(committed, 10, 64)
	return stamp
}
