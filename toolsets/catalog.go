package toolsets

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"toolq/job"
)

// JobTools names the toolset that reports on jobs and steers them. It comes
// with every selection that has a queued tool.
const JobTools = "jobs"

// ProtocolInfo names the one tool that the gateway provides itself.
const ProtocolInfo = "protocol_info"

// CatalogConfig says where tools come from and where their paths may lead.
type CatalogConfig struct {
	// Builtin returns the toolsets that are Go code. It is called once, when the
	// catalog is first consulted.
	Builtin func() []Toolset
	// ManifestDir holds the user's manifests; unset means that there are none.
	ManifestDir string
	// ProfileDir holds callers' saved environments.
	ProfileDir string
	// AllowedRoots confine every path argument; none means no limit.
	AllowedRoots []string
	// Private files and folders are closed to path arguments.
	Private []string
}

// Catalog is the set of tools that a process knows. It notices edits to the
// manifests whenever it is consulted, and is safe for concurrent use.
type Catalog struct {
	cfg     CatalogConfig
	builtin func() []Toolset

	mu    sync.Mutex
	files map[string]*manifestFile
	view  *View
}

// View is the catalog at one moment. The same pointer is returned for as long
// as nothing changes.
type View struct {
	Toolsets []Toolset
	// Problems are the faults in the manifests that were left out, and
	// warnings about the others.
	Problems []Problem

	tools   map[string]*Tool
	secrets map[string]bool
}

// Tool returns the named tool, or nil.
func (v *View) Tool(name string) *Tool { return v.tools[name] }

// Faults returns the problems that are more than warnings.
func (v *View) Faults() []Problem {
	return slices.DeleteFunc(slices.Clone(v.Problems), func(p Problem) bool { return p.Warning })
}

type manifestFile struct {
	stamp    string
	toolset  *Toolset
	problems []Problem
}

// NewCatalog returns a catalog.
func NewCatalog(cfg CatalogConfig) *Catalog {
	return &Catalog{cfg: cfg, builtin: sync.OnceValue(func() (sets []Toolset) {
		if cfg.Builtin != nil {
			sets = cfg.Builtin()
		}
		for _, set := range sets {
			set.fillDefaults()
		}
		return sets
	})}
}

// Only returns the value of [CatalogConfig.Builtin] for the given toolsets.
func Only(sets ...Toolset) func() []Toolset { return func() []Toolset { return sets } }

func (s Toolset) fillDefaults() {
	for _, t := range s.Tools {
		t.Toolset = s.Name
		if !t.Queued() {
			continue
		}
		t.Mode = cmp.Or(t.Mode, Background)
		if t.Composite() {
			t.Pool = cmp.Or(t.Pool, PoolWorkflow)
		}
		t.Pool = cmp.Or(t.Pool, PoolSubprocess)
	}
}

// Lookup returns the named tool, or an error that says why there is none.
func (c *Catalog) Lookup(name string) (*Tool, error) {
	view := c.View()
	if t := view.tools[name]; t != nil {
		return t, nil
	}
	if name == ProtocolInfo {
		return nil, job.Errorf(job.CodeNotFound, "%s describes an MCP connection, and only an MCP client can call it", name).
			WithHint("`toolq version` and `toolq workers` give the versions.")
	}
	err := job.Errorf(job.CodeNotFound, "there is no tool %s%s", quote(name), Suggest(name, slices.Sorted(maps.Keys(view.tools))))
	if faults := view.Faults(); len(faults) > 0 {
		return nil, err.WithHint("A manifest was left out: %s", faults[0])
	}
	return nil, err.WithHint("`toolq tools` lists the tools.")
}

// LookupFor is [Catalog.Lookup] on behalf of a caller, who learns nothing of
// toolsets beyond their reach.
func (c *Catalog) LookupFor(name string, from Origin) (*Tool, error) {
	t, err := c.Lookup(name)
	if len(from.Toolsets) > 0 && (err != nil || !from.MayUse(t.Toolset)) {
		return nil, job.Errorf(job.CodeNotFound, "there is no tool %s in the toolsets %s", quote(name), strings.Join(from.Toolsets, ", "))
	}
	return t, err
}

// View returns the catalog as the files on disk have it now.
func (c *Catalog) View() *View {
	c.mu.Lock()
	defer c.mu.Unlock()
	if files := c.scan(); c.view == nil || !maps.EqualFunc(files, c.files, sameStamp) {
		c.files, c.view = files, c.assemble(files, slices.Sorted(maps.Keys(files)))
	}
	return c.view
}

// Try returns the catalog as it would be with these manifests installed, each in
// place of any of the same toolset. It has the problems of those files alone.
func (c *Catalog) Try(paths []string) *View {
	c.View()
	c.mu.Lock()
	defer c.mu.Unlock()
	tried := map[string]*manifestFile{}
	files := maps.Clone(c.files)
	for _, path := range paths {
		set, problems := LoadManifest(path)
		tried[path] = &manifestFile{toolset: set, problems: problems}
		maps.DeleteFunc(files, func(_ string, f *manifestFile) bool {
			return f.toolset == nil || set != nil && f.toolset.Name == set.Name
		})
	}
	order := slices.Concat(slices.Sorted(maps.Keys(files)), paths)
	maps.Copy(tried, files)
	view := c.assemble(tried, order)
	view.Problems = slices.DeleteFunc(view.Problems, func(p Problem) bool { return !slices.Contains(paths, p.File) })
	return view
}

func sameStamp(a, b *manifestFile) bool { return a.stamp == b.stamp }

// current is View without a look at the disk, for use after a Lookup.
func (c *Catalog) current() *View {
	c.mu.Lock()
	view := c.view
	c.mu.Unlock()
	if view == nil {
		return c.View()
	}
	return view
}

// scan reads the manifests that have changed, and keeps the others.
func (c *Catalog) scan() map[string]*manifestFile {
	dir := c.cfg.ManifestDir
	if dir == "" {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return map[string]*manifestFile{dir: unreadable(dir, err)}
	}
	files := map[string]*manifestFile{}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if ext := filepath.Ext(name); ext != ".yaml" && ext != ".yml" || name[0] == '.' {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		if err != nil {
			files[path] = unreadable(path, err)
			continue
		}
		stamp := fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode())
		if files[path] = c.files[path]; files[path] == nil || files[path].stamp != stamp {
			toolset, problems := LoadManifest(path)
			files[path] = &manifestFile{stamp: stamp, toolset: toolset, problems: problems}
		}
	}
	return files
}

func unreadable(path string, err error) *manifestFile {
	return &manifestFile{stamp: err.Error(), problems: []Problem{{File: path, Message: err.Error()}}}
}

// assemble gives a contested name to the file that comes first in order.
func (c *Catalog) assemble(files map[string]*manifestFile, order []string) *View {
	view := &View{tools: map[string]*Tool{}, secrets: map[string]bool{}}
	for _, set := range c.builtin() {
		view.add(set)
	}
	for _, path := range order {
		file := files[path]
		view.Problems = append(view.Problems, file.problems...)
		if file.toolset == nil {
			continue
		}
		if clash, found := view.clash(*file.toolset); found {
			view.Problems = append(view.Problems, clash)
			continue
		}
		view.add(*file.toolset)
	}
	// Dropping one toolset can break the workflows of another.
	for view.dropBrokenWorkflow() {
		continue
	}
	return view
}

func (v *View) add(set Toolset) {
	v.Toolsets = append(v.Toolsets, set)
	for _, name := range set.Secrets {
		v.secrets[name] = true
	}
	for _, t := range set.Tools {
		v.tools[t.Name] = t
		if t.Command != nil {
			for _, name := range t.Command.Secrets {
				v.secrets[name] = true
			}
		}
	}
}

func (v *View) clash(set Toolset) (Problem, bool) {
	for _, other := range v.Toolsets {
		where := cmp.Or(other.Source, "toolq itself")
		if other.Name == set.Name {
			return set.place.problem("the toolset %q is already declared by %s", set.Name, where), true
		}
		for _, t := range set.Tools {
			if taken := v.tools[t.Name]; taken != nil && taken.Toolset == other.Name {
				return t.place.problem("the tool %q is already declared by %s", t.Name, where), true
			}
		}
	}
	return Problem{}, false
}

// dropBrokenWorkflow removes one manifest whose steps do not fit the tools
// that they call, and reports whether it found one.
func (v *View) dropBrokenWorkflow() bool {
	for i, set := range v.Toolsets {
		for _, t := range set.Tools {
			problem, found := v.checkSteps(t)
			if !found {
				continue
			}
			v.Problems = append(v.Problems, problem)
			v.Toolsets = slices.Delete(v.Toolsets, i, i+1)
			maps.DeleteFunc(v.tools, func(_ string, t *Tool) bool { return t.Toolset == set.Name })
			return true
		}
	}
	return false
}

func (v *View) checkSteps(t *Tool) (Problem, bool) {
	if t.Workflow == nil {
		return Problem{}, false
	}
	for _, step := range t.Workflow.Steps {
		called := v.tools[step.Tool]
		switch {
		case step.Ask != nil:
			continue
		case called == nil:
			return step.place.problem("there is no tool %q%s", step.Tool, Suggest(step.Tool, slices.Sorted(maps.Keys(v.tools)))), true
		case !called.Queued() || called.Batch:
			return step.place.problem("%s cannot be a step: only commands, workflows and other queued work can", step.Tool), true
		case v.leadsTo(called, t, map[*Tool]bool{}):
			return step.place.problem("%s leads back to this workflow", step.Tool), true
		}
		if step.given == nil { // its arguments come from Go code
			continue
		}
		schema := called.Schema()
		known := Fields(schema)
		for _, name := range step.given {
			if !slices.Contains(known, name) {
				return step.place.problem("%s has no input %q%s", step.Tool, name, Suggest(name, known)), true
			}
		}
		for _, name := range schema.Required {
			if !slices.Contains(step.given, name) {
				return step.place.problem("%s requires the input %q", step.Tool, name), true
			}
		}
	}
	return Problem{}, false
}

func (v *View) leadsTo(from, to *Tool, seen map[*Tool]bool) bool {
	if from == to {
		return true
	}
	if from == nil || from.Workflow == nil || seen[from] {
		return false
	}
	seen[from] = true
	return slices.ContainsFunc(from.Workflow.Steps, func(s Step) bool { return v.leadsTo(v.tools[s.Tool], to, seen) })
}

// Select returns the tools of the named toolsets, or of the default set if
// none is named. Names that it does not know are returned too.
func (v *View) Select(names []string) (tools []*Tool, unknown []string) {
	chosen := func(set Toolset) bool { return slices.Contains(names, set.Name) || len(names) == 0 && !set.OptIn }
	queued := slices.ContainsFunc(v.Toolsets, func(set Toolset) bool {
		return chosen(set) && slices.ContainsFunc(set.Tools, (*Tool).Queued)
	})
	unknown = slices.Clone(names)
	for _, set := range v.Toolsets {
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == set.Name })
		if chosen(set) || queued && set.Name == JobTools {
			tools = append(tools, set.Tools...)
		}
	}
	return tools, unknown
}

// NoToolset is the error for a name that [View.Select] does not know.
func (v *View) NoToolset(name string) *job.Error {
	var known []string
	for _, set := range v.Toolsets {
		known = append(known, set.Name)
	}
	return job.Errorf(job.CodeInvalid, "there is no toolset %q%s", name, Suggest(name, known)).
		WithHint("The toolsets are %s.", strings.Join(known, ", "))
}
