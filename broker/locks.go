package broker

import (
	"context"
	"encoding/json"
	"fmt"

	"toolq/job"
)

// A hold is one job's share of a lock. Nobody ever releases it: it lapses once
// the job has left the run that it was taken for, so no crash can leak it.
type hold struct {
	JobID string `json:"job_id"`
	// Run is the run that the hold is for.
	Run  int      `json:"run"`
	Lock job.Lock `json:"lock"`
}

type lockRecord struct {
	Version int    `json:"v"`
	Holds   []hold `json:"holds"`
}

// Acquire takes a lock for the next run of a pending job, and reports false if
// others stand in the way.
func (c *Conn) Acquire(ctx context.Context, j job.Job, lock job.Lock) (bool, error) {
	mine := hold{JobID: j.ID, Run: j.LastRun().Number + 1, Lock: lock}
	for {
		holds, seq, err := c.liveHolds(ctx, lock.Name)
		if err != nil {
			return false, err
		}
		var others []job.Lock
		for _, h := range holds {
			if h.JobID == mine.JobID && h.Run == mine.Run {
				return true, nil
			}
			others = append(others, h.Lock)
		}
		if !lock.Admits(others) {
			return false, nil
		}
		data, err := job.Marshal(lockRecord{Version: job.FormatVersion, Holds: append(holds, mine)})
		if err != nil {
			return false, err
		}
		if swapped, err := c.swap(ctx, lockSubject(lock.Name), seq, data); swapped || err != nil {
			return swapped, err
		}
	}
}

func (c *Conn) liveHolds(ctx context.Context, name string) (live []hold, seq uint64, err error) {
	msg, err := c.last(ctx, c.streams.locks, lockSubject(name))
	if msg == nil {
		return nil, 0, err
	}
	var record lockRecord
	if err = json.Unmarshal(msg.Data, &record); record.Version > job.FormatVersion {
		err = job.ErrNewerFormat
	}
	if err != nil {
		return nil, 0, fmt.Errorf("reading the lock %s: %w", name, err)
	}
	for _, h := range record.Holds {
		switch j, err := c.Get(ctx, h.JobID); {
		case job.HasCode(err, job.CodeNotFound):
		case err != nil:
			return nil, 0, err
		case j.Status == job.Pending && j.LastRun().Number+1 == h.Run, j.Status == job.Running && j.LastRun().Number == h.Run:
			live = append(live, h)
		}
	}
	return live, msg.Sequence, nil
}
