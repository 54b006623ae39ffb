package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"toolq/configs"
	"toolq/internal/home"
	"toolq/internal/table"
	"toolq/producers"
	"toolq/toolsets"
	"toolq/toolsets/maskqc"
	"toolq/toolsets/maskqc/bundle"
)

func maskQC(queue producers.Source) toolsets.Toolset {
	h, _ := home.Find() // a process without a home stops before it uses a tool
	return maskqc.Toolset(maskqc.Config{Library: bundle.LibraryIn(string(h)), Queue: ifRunning(h, queue), ReadTable: readTable})
}

// ifRunning gives the queue only where that does not mean starting a daemon.
func ifRunning(h home.Home, queue producers.Source) producers.Source {
	return func(ctx context.Context) (*producers.Client, func(), error) {
		if _, err := os.Stat(h.DaemonFile()); err != nil {
			if cfg, err := configs.Load(h.Config(), os.Getenv); err != nil || cfg.NATS.URL == "" {
				return nil, nil, errors.New("no daemon is running")
			}
		}
		return queue(ctx)
	}
}

func readTable(src io.Reader, known []string) (rows []map[string]string, err error) {
	r, err := table.NewReader(src, known)
	if err != nil {
		return nil, err
	}
	for row, err := range r.Rows() {
		switch {
		case err != nil:
			return nil, err
		case row.Err != nil:
			return nil, fmt.Errorf("line %d: %w", row.Line, row.Err)
		case len(rows) == toolsets.MaxBatchRows:
			return nil, fmt.Errorf("it has more than the limit of %d rows", toolsets.MaxBatchRows)
		}
		rows = append(rows, row.Values)
	}
	return rows, nil
}
