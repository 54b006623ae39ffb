package install

import (
	"archive/zip"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"toolq/job"
)

// maxCheckpointBytes is a few times the largest of nnQC's files. The zip reader
// holds each file to the size that it declares.
const maxCheckpointBytes = 4 << 30

// fromArchive returns a source for each of the tasks that a zip file holds.
func (in Installer) fromArchive(archive string, tasks []string) (sources []source, err error) {
	r, err := zip.OpenReader(archive)
	if err != nil {
		return nil, job.Errorf(job.CodeInvalid, "%s is not a readable zip archive: %v", archive, err).AsPermanent()
	}
	defer r.Close() //nolint:errcheck // it was only read
	for _, task := range tasks {
		if len(members(&r.Reader, task)) == 0 {
			continue
		}
		sources = append(sources, source{task, func(ctx context.Context, scratch, out string) error {
			fmt.Fprintf(in.Log, "Unpacking the %s checkpoints.\n", task)
			if err := unpack(ctx, archive, task, scratch); err != nil {
				return err
			}
			return in.fromCheckpoints(scratch, task).build(ctx, "", out)
		}})
	}
	if sources == nil {
		return nil, job.Errorf(job.CodeInvalid, "%s has no checkpoints in a folder %s%s", archive, weightPrefix, strings.Join(tasks, " or "+weightPrefix)).AsPermanent()
	}
	return sources, nil
}

// members returns a task's checkpoints in an archive, by the names that they get.
// Those come from a fixed list, so no name in the archive can steer a write.
func members(r *zip.Reader, task string) map[string]*zip.File {
	found := map[string]*zip.File{}
	for _, f := range r.File {
		dir, name := path.Split(strings.ReplaceAll(f.Name, `\`, "/"))
		if path.Base(dir) == weightPrefix+task && slices.Contains(checkpointFiles(), name) && filepath.IsLocal(dir) && found[name] == nil {
			found[name] = f
		}
	}
	return found
}

func unpack(ctx context.Context, archive, task, into string) error {
	r, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // it was only read
	for name, f := range members(&r.Reader, task) {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !f.Mode().IsRegular():
			return job.Errorf(job.CodeInvalid, "%q in the archive is not a plain file", f.Name).AsPermanent()
		case f.UncompressedSize64 > maxCheckpointBytes:
			return job.Errorf(job.CodeInvalid, "%q in the archive unpacks to %d bytes; the limit is %d", f.Name, f.UncompressedSize64, maxCheckpointBytes).AsPermanent()
		}
		if err := copyFile(filepath.Join(into, name), f.Open); err != nil {
			return fmt.Errorf("unpacking %q: %w", f.Name, err)
		}
	}
	return nil
}
