package producers

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"toolq/broker"
	"toolq/job"
)

const (
	// transferPatience bounds how long a transfer waits for a broker that is down.
	transferPatience = time.Minute
	// stubTime is one that every file system keeps exactly, so that no worker
	// takes an untouched stub for an output.
	stubTime = 1_000_000_000
)

// Send says when declared files travel.
type Send string

// The choices.
const (
	// SendAuto sends them unless the running workers all turn out to share them.
	SendAuto   Send = "auto"
	SendAlways Send = "always"
	SendNever  Send = "never"
)

// Files is how a client sends the files that tools declare, and takes in their outputs.
type Files struct {
	Send Send
	// MaxBytes bounds a job's inputs, and its outputs.
	MaxBytes int64
	// From names this machine and installation.
	From string
	// Dir holds a note of the outputs that each job is to bring. It must be closed to tools.
	Dir string
	// Resolve returns where a path leads, unless a caller with these roots may not use it.
	Resolve func(path string, roots []string) (string, error)
}

// WithFiles lets files travel, and returns the client. It must come before any
// other use. [Client.Submit] then sends a job's inputs, and [Client.Get] and
// [Client.Watch] write its outputs before they return it as finished.
func (c *Client) WithFiles(files Files) *Client {
	c.files = &files
	return c
}

// A parcel is the files of a request, listed but not yet sent.
type parcel struct {
	*Files
	roots []string
	paths []job.Path
	// files and sources, which is where they lie, are by path.
	files   map[string]job.File
	sources map[string]string
}

// pack returns the files that a request must take along, or nil if none need to travel.
func (c *Client) pack(ctx context.Context, req job.Request) (*parcel, error) {
	if c.files == nil || c.files.Send == SendNever || len(req.Paths) == 0 {
		return nil, nil
	}
	p := &parcel{Files: c.files, roots: req.Roots, files: map[string]job.File{}, sources: map[string]string{}}
	var read, write []string
	for _, path := range req.Paths {
		switch _, err := os.Stat(path.Name); {
		case path.Role.Writes():
			if folder := nearestFolder(path); unix.Access(folder, unix.W_OK) == nil {
				write = append(write, folder)
			}
		case !errors.Is(err, fs.ErrNotExist):
			read = append(read, path.Name)
		case path.Role.Reads():
			continue // it is the worker's own, or the tool will say that it is missing
		}
		p.paths = append(p.paths, path)
	}
	if len(read)+len(write) == 0 {
		return nil, nil
	}
	if c.files.Send == SendAuto {
		if shared, err := c.shared(ctx, req.Pools, read, write); shared || err != nil {
			return nil, err
		}
	}
	return p, p.fill(req.Tool)
}

func (c *Client) shared(ctx context.Context, pools, read, write []string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, pool := range pools {
		if shares, err := c.conn.Shares(ctx, pool, read, write); !shares {
			return false, err
		}
	}
	return true, nil
}

// nearestFolder returns the existing folder in which writing to a path begins.
func nearestFolder(p job.Path) string {
	for name := p.Name; ; name = filepath.Dir(name) {
		if info, err := os.Stat(name); err == nil && info.IsDir() || name == filepath.Dir(name) {
			return name
		}
	}
}

const sharedDiskHint = "If the workers do share this machine's files, set files.send to never."

func (p *parcel) fill(tool string) error {
	slices.SortFunc(p.paths, func(a, b job.Path) int { return strings.Compare(a.Name+string(a.Role), b.Name+string(b.Role)) })
	p.paths = slices.Compact(p.paths)
	for _, path := range p.paths {
		if path.Role == "" {
			return job.Errorf(job.CodeInvalid, "%s: the workers do not share this machine's files, and the workflow does not say what its steps do with %s", tool, path.Name).
				WithHint("Declare each of the workflow's own paths with `file:`. " + sharedDiskHint)
		}
		if err := p.addPath(path); err != nil {
			refusal := job.AsError(err)
			if refusal.Code == job.CodeFailed {
				refusal.Code = job.CodeInvalid
			}
			refusal.Message = tool + ": " + refusal.Message
			return refusal
		}
	}
	if size := p.list().Size(); size > p.MaxBytes {
		return job.Errorf(job.CodeInvalid, "%s: the files to send take %d bytes; files.max_size is %d", tool, size, p.MaxBytes).
			WithHint("Raise it here and on the workers. " + sharedDiskHint)
	}
	return nil
}

func (p *parcel) addPath(path job.Path) error {
	if folder := nearestFolder(path); path.Role.Writes() && unix.Access(folder, unix.W_OK) != nil {
		return job.Errorf(job.CodeInvalid, "%s is to come back to this machine, where %s cannot be written to", path.Name, folder)
	}
	for _, name := range path.Names() {
		info, err := os.Stat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return err
		case path.Role.Reads():
			err = p.addTree(name, filepath.Clean(name))
		case path.Role == job.FileOutput && info.Mode().IsRegular(), path.Role == job.FileOutputFolder && info.IsDir():
			if clean := filepath.Clean(name); p.files[clean].Path == "" {
				p.files[clean] = job.File{Path: clean, Mode: info.Mode(), Modified: time.Unix(stubTime, 0).UTC(), Stub: true}
			}
		default:
			err = job.Errorf(job.CodeInvalid, "%s exists, and is not the kind of file that the tool writes", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addTree adds a file, or a folder with all that is in it. A link counts as the file that it leads to.
func (p *parcel) addTree(name, as string) error {
	root, err := p.Resolve(name, p.roots)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		source, err := p.Resolve(path, p.roots)
		if err != nil {
			return err
		}
		f := job.File{Path: filepath.Join(as, path[len(root):])}
		info, err := os.Stat(source)
		switch {
		case err != nil:
			return err
		case len(p.files) >= job.MaxFiles:
			return job.Errorf(job.CodeInvalid, "there are more than %d files to send", job.MaxFiles).WithHint("Split the work. " + sharedDiskHint)
		case info.Mode().IsRegular():
			f.Size = info.Size()
		case !entry.IsDir():
			return job.Errorf(job.CodeInvalid, "%s cannot be sent: only files, folders and links to files can", f.Path)
		}
		f.Mode, f.Modified = info.Mode(), info.ModTime().UTC()
		p.files[f.Path], p.sources[f.Path] = f, source
		return nil
	})
}

func (p *parcel) list() job.FileList {
	byPath := func(a, b job.File) int { return strings.Compare(a.Path, b.Path) }
	return job.FileList{Paths: p.paths, Files: slices.SortedFunc(maps.Values(p.files), byPath)}
}

// send uploads a parcel for the job that is about to be made, unless that exists or would be refused.
func (c *Client) send(ctx context.Context, id string, req job.Request, p *parcel) (*job.Sent, error) {
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if j, err := c.conn.Get(asking, id); !job.HasCode(err, job.CodeNotFound) {
		return j.Files, err
	}
	if err := c.mayAdd(asking, req); err != nil {
		return nil, err
	}
	transfer, list := c.transfer(id, broker.ToWorker), p.list()
	err := transfer.Send(ctx, list.Files, func(f job.File) string { return p.sources[f.Path] })
	if err == nil {
		list, err = transfer.Stow(ctx, list)
	}
	if err == nil {
		err = c.expect(ctx, id, req.Roots, job.Outputs(p.paths))
	}
	return &job.Sent{From: p.From, Owner: id, FileList: list}, err
}

func (c *Client) transfer(owner string, way broker.Way) broker.Transfer {
	return broker.Transfer{Conn: c.conn, Owner: owner, Way: way, Patience: transferPatience}
}

// mayRetry refuses to repeat a job whose files are on another machine: here the
// same paths would mean other files.
func (c *Client) mayRetry(j job.Job) error {
	if j.Files == nil || c.files != nil && c.files.From == j.Files.From {
		return nil
	}
	return job.Errorf(job.CodeConflict, "the files of %s came from %s", j, j.Files.From).
		WithHint("Retry it there, or call the tool again with files of this machine.")
}

// Outputs returns the files that a finished job has made for its caller.
func (c *Client) Outputs(ctx context.Context, j job.Job) (job.FileList, error) {
	if j.Outputs == nil {
		return job.FileList{}, nil
	}
	return c.transfer(j.ID, broker.ToCaller).Unstow(ctx, *j.Outputs)
}
