package job

import (
	"slices"
	"strings"
)

// Lock is a claim that limits which jobs may run side by side, on all workers.
type Lock struct {
	Name string `json:"name"`
	// Limit is how many jobs may hold the lock at once; zero means any number.
	Limit int `json:"limit,omitempty"`
	// Paths are the files and folders that the job uses. Two holders clash if
	// a path of one is, or lies in, a path of the other and either is Exclusive.
	Paths     []string `json:"paths,omitempty"`
	Exclusive bool     `json:"exclusive,omitempty"`
}

// Admits reports whether l can be taken while others hold the same name.
func (l Lock) Admits(holders []Lock) bool {
	if l.Limit > 0 && len(holders) >= l.Limit {
		return false
	}
	return !slices.ContainsFunc(holders, l.clashes)
}

func (l Lock) clashes(other Lock) bool {
	if !l.Exclusive && !other.Exclusive {
		return false
	}
	for _, a := range l.Paths {
		for _, b := range other.Paths {
			if Contains(a, b) || Contains(b, a) {
				return true
			}
		}
	}
	return false
}

// Contains reports whether path is dir or lies below it. Both must be clean.
func Contains(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
