package champollion

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"toolq/job"
	"toolq/producers"
	"toolq/toolsets"
)

const mirrorFolder = ".mcp_jobs"

// A mirror keeps a copy of each job's record and log beside its data, for
// people to tail. toolq never takes it for the truth, so nothing that goes
// wrong with it concerns the job.
//
// It never makes the folder that it is filed under. If that appears later, as
// when a script makes it, the copy catches up.
type mirror struct{ queue producers.Source }

// A bookmark says how far a log has been copied. It is kept in the mirrored
// record, so that any worker can go on from there.
type bookmark struct {
	Lines int64 `json:"lines"`
	Bytes int64 `json:"bytes"`
}

func (m mirror) update(ctx context.Context, r toolsets.Report) {
	path, _ := r.Extra["log_path"].(string)
	if path == "" {
		return
	}
	// Within a root, no symbolic link leads a write elsewhere.
	root, err := os.OpenRoot(filepath.Dir(filepath.Dir(path)))
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	if err := root.Mkdir(mirrorFolder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return
	}
	name := filepath.Join(mirrorFolder, r.JobID)
	var earlier struct {
		Copied bookmark `json:"log_copied"`
	}
	old, _ := root.ReadFile(name + ".json")
	_ = json.Unmarshal(old, &earlier) // without it the copy starts over

	r.Extra["log_copied"] = m.copyLog(ctx, root, name+".log", r.JobID, earlier.Copied)
	record, err := json.MarshalIndent(r, "", "  ")
	if record = append(record, '\n'); err == nil && !bytes.Equal(record, old) && root.WriteFile(name+".tmp", record, 0o666) == nil {
		_ = root.Rename(name+".tmp", name+".json") // the next update tries again
	}
}

// copyLog appends the lines that follow a bookmark, and returns how far it got.
func (m mirror) copyLog(ctx context.Context, root *os.Root, name, jobID string, at bookmark) bookmark {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return at
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() < at.Bytes {
		at = bookmark{} // somebody has deleted or emptied it
	}
	client, release, err := m.queue(ctx)
	if err != nil {
		return at
	}
	defer release()
	for {
		page, err := client.Log(ctx, job.LogQuery{JobID: jobID, From: at.Lines + 1, MaxLines: math.MaxInt32, MaxBytes: math.MaxInt32})
		if err != nil || len(page.Lines) == 0 {
			return at
		}
		var text []byte
		for _, line := range page.Lines {
			text = append(append(text, line.Text...), '\n')
		}
		if _, err := file.WriteAt(text, at.Bytes); err != nil {
			return at
		}
		at = bookmark{Lines: page.Lines[len(page.Lines)-1].Next() - 1, Bytes: at.Bytes + int64(len(text))}
		if !page.More {
			return at
		}
	}
}
