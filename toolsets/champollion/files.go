package champollion

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"toolq/job"
)

const (
	// searchTime bounds the search for a file. A tree too big for that is left
	// for the script to judge.
	searchTime = 20 * time.Second
	// searchDepth bounds "**", since symbolic links can form a loop.
	searchDepth = 12
)

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// resolve makes a path absolute from base. It leaves ".." for the system to follow.
func resolve(base, path string) string {
	if filepath.IsAbs(path) || base == "" {
		return path
	}
	return base + "/" + path
}

// needFile fails unless dir holds a file that matches one of the patterns. As
// in a shell, "**" stands for any number of folders and no wildcard matches a
// hidden name. The name of dir itself is no pattern.
func needFile(dir, hint string, patterns ...string) error {
	if !isDir(dir) {
		return job.Errorf(job.CodeInvalid, "there is no folder %s", dir).WithHint("%s", hint)
	}
	deadline := time.Now().Add(searchTime)
	for _, pattern := range patterns {
		if mayHold(dir, strings.Split(pattern, "/"), searchDepth, deadline) {
			return nil
		}
	}
	return job.Errorf(job.CodeInvalid, "%s holds no %s", dir, strings.Join(patterns, " or ")).WithHint("%s", hint)
}

// mayHold stops at the first match, which filepath.Glob would not.
func mayHold(path string, pattern []string, depth int, deadline time.Time) bool {
	switch {
	case len(pattern) == 0:
		return isFile(path)
	case time.Now().After(deadline):
		return true
	case !strings.ContainsAny(pattern[0], "*?["):
		return mayHold(path+"/"+pattern[0], pattern[1:], depth, deadline)
	}
	name, rest := pattern[0], pattern[1:]
	if name == "**" {
		if mayHold(path, rest, depth, deadline) {
			return true
		}
		if depth--; depth < 0 {
			return false
		}
		name, rest = "*", pattern
	}
	entries, _ := os.ReadDir(path) // what is no readable folder holds nothing
	for _, entry := range entries {
		matches, _ := filepath.Match(name, entry.Name()) // nor does a bad pattern match
		if matches && entry.Name()[0] != '.' && mayHold(path+"/"+entry.Name(), rest, depth, deadline) {
			return true
		}
	}
	return false
}
