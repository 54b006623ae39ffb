package toolsets

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
)

// keywordFile holds a path's [job.FileRole] in its schema.
const keywordFile = "x-toolq-file"

// File declares what a tool does with the file that a path argument names, and
// returns the argument's schema. Such a file travels between a caller and a
// worker that do not share a disk. Any other path is the worker's own.
func File(role job.FileRole, s *jsonschema.Schema) *jsonschema.Schema {
	s.Format, s.Extra = FormatPath, map[string]any{keywordFile: role}
	return s
}

func fileRole(s *jsonschema.Schema) job.FileRole {
	role, _ := s.Extra[keywordFile].(job.FileRole)
	return role
}

// declaresFiles reports whether a schema has a declared file, at any depth.
func declaresFiles(s *jsonschema.Schema) bool {
	if s == nil {
		return false
	}
	for _, field := range s.Properties {
		if declaresFiles(field) {
			return true
		}
	}
	return fileRole(s) != "" || declaresFiles(s.Items) || declaresFiles(s.AdditionalProperties)
}

// paths returns the declared files among checked arguments. For a workflow with
// any, be it only in its steps, it returns the other paths too, without a role:
// a step's output at one of those would never reach the caller.
func (c *Catalog) paths(t *Tool, args Args) (paths []job.Path, err error) {
	tools := []*Tool{t}
	if t.Workflow != nil {
		tools = c.reach(tools)
	}
	if !slices.ContainsFunc(tools, func(t *Tool) bool { return declaresFiles(t.Input) }) {
		return nil, nil
	}
	var plain map[string]any // Prepare may have left Go values among them
	if err := args.Decode(&plain); err != nil {
		return nil, err
	}
	_, err = mapPaths(t.Input, plain, func(p job.Path) (string, error) {
		if p.Role != "" || t.Workflow != nil {
			paths = append(paths, p)
		}
		return p.Name, nil
	})
	return paths, err
}

// workPools returns the pools in which the tools open files.
func workPools(tools []*Tool) (pools []string) {
	for _, t := range tools {
		if !t.Composite() && !slices.Contains(pools, t.Pool) {
			pools = append(pools, t.Pool)
		}
	}
	return pools
}

// admitPath is [Catalog.Confine] for an argument. A path that stands for a copy
// leads nowhere on this machine, and its sender has confined it.
func (c *Catalog) admitPath(p job.Path, from Origin) (string, error) {
	if from.Sent.Carries(p) {
		return p.Name, nil
	}
	if from.Sent.Has(p.Name) {
		return "", job.Errorf(job.CodeInvalid, "%s is on the caller's machine, and this argument is not declared as a file that travels", p.Name).
			WithHint("Declare it with `file:` in the manifest, if the tool can work on a copy. Otherwise it needs a worker that shares the caller's files.")
	}
	return c.Confine(p.Name, from)
}

// Relocate returns admitted arguments in which each path that stands for a copy
// is replaced by what copyOf makes of it.
func (t *Tool) Relocate(args Args, sent job.PathSet, copyOf func(job.Path) (string, error)) (Args, error) {
	moved, err := mapPaths(t.Input, map[string]any(args), func(p job.Path) (string, error) {
		if sent.Carries(p) {
			return copyOf(p)
		}
		return p.Name, nil
	})
	args, _ = moved.(map[string]any)
	return args, err
}
