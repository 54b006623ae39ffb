package workflow

import (
	"context"
	"path/filepath"

	"toolq/job"
)

// A family whose caller has sent files opens none of them. It only keeps track
// of them, so that each child gets the ones that it names, as the caller or an
// earlier step left them.
type files struct {
	paths job.PathSet
	// latest holds the files by path, and made says which ones children wrote.
	latest map[string]job.File
	made   map[string]bool
}

func newFiles(sent job.FileList) *files {
	f := &files{paths: job.PathSet{}.Add(sent.Paths...), latest: map[string]job.File{}, made: map[string]bool{}}
	for _, file := range sent.Files {
		f.latest[file.Path] = file
	}
	return f
}

// gather takes note of what a child has made, once that has succeeded.
func (f *family) gather(ctx context.Context, child job.Job) error {
	if f.files == nil || child.Status != job.Succeeded {
		return nil
	}
	outputs, err := insist(ctx, func() (job.FileList, error) { return f.client.Outputs(ctx, child) })
	f.files.paths.Add(outputs.Paths...)
	for _, file := range outputs.Files {
		f.files.latest[file.Path], f.files.made[file.Path] = file, true
	}
	return err
}

// pick returns the share of a child with these declared files.
func (f *files) pick(paths []job.Path) (share job.FileList) {
	picked := map[string]bool{}
	add := func(p job.Path, file job.File) {
		if !picked[file.Path] && (!file.Stub || p.Role.Writes() || file.Mode.IsDir()) {
			share.Files, picked[file.Path] = append(share.Files, file), true
		}
	}
	for _, p := range paths {
		if !f.paths.Carries(p) {
			continue
		}
		share.Paths = append(share.Paths, p)
		for _, name := range p.Names() {
			if file, found := f.latest[filepath.Clean(name)]; found {
				add(p, file)
			}
		}
		if folder := f.latest[filepath.Clean(p.Name)]; folder.Mode.IsDir() && p.Role.Reads() {
			for _, file := range f.latest {
				if job.Contains(folder.Path, file.Path) {
					add(p, file)
				}
			}
		}
	}
	return share
}

// outputs returns what the children have made at the parent's own outputs, or nil.
func (f *files) outputs(sent job.FileList) *job.FileList {
	list := job.FileList{Paths: job.Outputs(sent.Paths)}
	wanted := job.PathSet{}.Add(list.Paths...)
	for path := range f.made {
		if wanted.Has(path) {
			list.Files = append(list.Files, f.latest[path])
		}
	}
	if len(list.Files) == 0 {
		return nil
	}
	return &list
}
