package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"toolq/broker"
	"toolq/job"
	"toolq/store"
	"toolq/toolsets"
)

// Waits before an automatic retry.
const (
	defaultBackoff = time.Second
	maxBackoff     = 10 * time.Minute
)

// confirmation is the id of the question that a tool's Confirm asks.
const confirmation = "confirm"

// claim takes a pending job and runs it, in the background.
func (w *Worker) claim(o offer, p *pool) {
	pending := o.delivery.Job
	t := w.newTask(store.JournalEntry{
		JobID: pending.ID, Run: pending.LastRun().Number + 1, Command: o.tool.Command != nil, Resumable: o.tool.Composite(),
	})
	t.tool, t.delivery = o.tool, o.delivery
	p.occupy(t, false)

	w.hold(t, func() {
		running, err := pending.Start(w.self.ID, o.tool.Attempts, time.Now())
		if err == nil {
			running, err = w.conn.Append(w.life, running)
		}
		switch {
		case err == nil:
			t.begin(running)
			w.run(t, w.execute)
			return
		case errors.Is(err, broker.ErrConflict):
			o.delivery.Delay(0) // its next delivery is decided from the newer record
		case w.life.Err() != nil:
			return // the claim may have been stored, so the journal keeps it
		default:
			w.log.Error("claiming a job", "job", pending.ID, "error", err)
			o.delivery.Delay(unknownDelay)
		}
		w.journal.Delete(t.entry)
	})
}

// hold journals a task and has the worker answer for it while work runs in the
// background. The journal comes first, so that no crash leaves a claim unnoted.
// It reports false, and does nothing, if the worker has that run in hand already.
func (w *Worker) hold(t *Task, work func()) bool {
	w.mu.Lock()
	earlier := w.tasks[t.entry.JobID]
	if earlier != nil && earlier.entry.Run >= t.entry.Run {
		w.mu.Unlock()
		t.interrupt(nil)
		t.releaseSlot()
		return false
	}
	w.tasks[t.entry.JobID] = t
	w.mu.Unlock()
	if earlier != nil {
		earlier.interrupt(ErrClaimLost)
	}
	w.working.Go(func() {
		defer func() {
			t.interrupt(nil)
			t.releaseSlot()
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.tasks[t.entry.JobID] == t {
				delete(w.tasks, t.entry.JobID)
			}
		}()
		w.note(t.entry)
		work()
	})
	return true
}

func (w *Worker) note(entry store.JournalEntry) {
	if err := w.journal.Put(entry); err != nil {
		w.log.Warn("writing the journal; only the lease covers this job", "job", entry.JobID, "error", err)
	}
}

// run does a claimed job's work and records how it ended.
func (w *Worker) run(t *Task, work func(context.Context, *Task) (job.Outcome, error)) {
	if t.entry.Resumable {
		t.releaseSlot() // it only waits for other jobs, which may need that slot
	}
	out, err := protect(t, work)
	err = t.returnOutputs(&out, err)
	if !errors.Is(err, ErrDetached) && w.record(t, out, err) {
		if t.entry.Command || t.mirror != "" {
			w.discard(t.entry)
		}
		w.journal.Delete(t.entry)
	}
}

// protect turns a panic into the failure of one job.
func protect(t *Task, work func(context.Context, *Task) (job.Outcome, error)) (out job.Outcome, err error) {
	defer func() {
		if r := recover(); r != nil {
			t.Logf("panic: %v\n%s", r, debug.Stack())
			err = job.Errorf(job.CodeCrashed, "the tool crashed: %v", r)
		}
	}()
	return work(t.ctx, t)
}

// execute checks a job against this worker's own configuration and runs its tool.
func (w *Worker) execute(ctx context.Context, t *Task) (job.Outcome, error) {
	j := t.Job()
	data, err := w.conn.Inline(ctx, j.Args, j.ArgsBlob)
	if err == nil {
		t.args, err = toolsets.ParseArgs(data)
	}
	if err == nil {
		err = t.admit(ctx)
	}
	if err == nil && t.tool.Confirm != nil {
		_, err = t.Put(*t.tool.Confirm, confirmation, toolsets.Scope{Args: t.args})
	}
	if ctx.Err() != nil {
		return job.Outcome{}, fmt.Errorf("%w: %w", errNotStarted, context.Cause(ctx))
	}
	if err != nil {
		return job.Outcome{}, err
	}
	defer t.show()()
	if t.tool.Timeout == 0 || t.entry.Command { // a command's own supervisor keeps the time
		return w.executor(t.tool).Execute(ctx, t)
	}
	start := j.LastRun().StartedAt
	if t.entry.Resumable {
		start = j.StartedAt
	}
	timeout := TimedOut(t.tool.Timeout)
	ctx, cancel := context.WithDeadlineCause(ctx, start.Add(t.tool.Timeout), timeout)
	defer cancel()
	out, err := w.executor(t.tool).Execute(ctx, t)
	if err != nil && errors.Is(context.Cause(ctx), timeout) {
		err = timeout
	}
	return out, err
}

// errNotStarted marks a run that was interrupted before its tool was reached.
var errNotStarted = errors.New("the job did not start")

// TimedOut is the error of a run that outlasted its limit.
func TimedOut(limit time.Duration) *job.Error {
	return job.Errorf(job.CodeTimeout, "the job was stopped at its time limit of %s", limit).
		WithHint("If the work needs longer, raise the tool's timeout.")
}

// record stores the end of a run. It reports false if the worker had to stop
// before the broker answered; the journal then has what the next one needs.
func (w *Worker) record(t *Task, out job.Outcome, err error) bool {
	transition := w.ending(t, &out, err)
	if ended := err == nil || out.Error != nil; ended && !w.conn.Connected() {
		entry := t.entry
		entry.Outcome = &out
		w.note(entry)
	}
	t.Flush() // whoever sees the job end can read all of its log
	return w.settle(t, transition)
}

// ending returns the transition that ends a run, and completes its outcome.
func (w *Worker) ending(t *Task, out *job.Outcome, err error) func(job.Job) (job.Job, error) {
	if ask, ok := errors.AsType[*asking](err); ok {
		return func(j job.Job) (job.Job, error) {
			j.Progress = t.lastProgress()
			return j.Ask(ask.question, time.Now())
		}
	}
	if err != nil && errors.Is(context.Cause(t.ctx), ErrDraining) {
		if t.entry.Resumable || t.Job().MaxAttempts > 1 || errors.Is(err, errNotStarted) {
			return func(j job.Job) (job.Job, error) { return j.Release("its worker was stopped", time.Now()) }
		}
		err = lost(w.self.ID, "was stopped")
	}
	out.Error = cmp.Or(job.AsError(err), out.Error)
	out.Progress = cmp.Or(out.Progress, t.lastProgress())
	hideIn(t.mirror, out)
	if len(out.Result) > job.MaxResultBytes {
		out.Error = job.Errorf(job.CodeBadResult, "the result takes %d bytes; the limit is %d", len(out.Result), job.MaxResultBytes).
			WithHint("Write big results to a file and return its path.").AsPermanent()
		out.Result = nil
	}
	return w.endWith(*out, t.tool)
}

// endWith returns the transition that ends a run with an outcome. tool may be nil.
func (w *Worker) endWith(out job.Outcome, tool *toolsets.Tool) func(job.Job) (job.Job, error) {
	return func(j job.Job) (_ job.Job, err error) {
		if len(out.Result) > job.MaxInlineBytes {
			name := fmt.Sprintf("%s/result-%d", j.ID, j.LastRun().Number)
			if out.ResultBlob, err = w.conn.PutBlob(w.life, name, "application/json", out.Result); err != nil {
				return j, err
			}
			out.Result, out.ResultBlob.End = nil, job.End(out.Result)
		}
		return j.End(out, backoff(tool, j.Failures), time.Now())
	}
}

// backoff doubles with each failure, and adds up to a tenth so that jobs that
// failed together do not return together.
func backoff(tool *toolsets.Tool, earlierFailures int) time.Duration {
	wait := defaultBackoff
	if tool != nil && tool.Backoff > 0 {
		wait = tool.Backoff
	}
	limit := max(wait, maxBackoff)
	for range earlierFailures {
		wait = min(2*wait, limit)
	}
	return wait + rand.N(wait/10+1)
}

// settle applies a transition to the task's run, unless that is no longer this
// worker's. It reports false if the worker stopped before it got an answer.
func (w *Worker) settle(t *Task, transition func(job.Job) (job.Job, error)) bool {
	if transition = ifOwned(w.self.ID, t.entry.Run, transition); t.shown {
		transition = w.showing(t.tool, transition)
	}
	for {
		j, err := w.conn.Update(w.life, t.latest(), func(j job.Job) (job.Job, error) {
			defer t.releaseSlot() // the work is over, and the next job's claim can share this record's sync
			return transition(j)
		})
		switch {
		case err == nil:
			t.ack()
			w.log.Debug("run ended", "job", j.ID, "tool", j.Tool, "status", j.Status)
			return true
		case errors.Is(err, ErrClaimLost), job.HasCode(err, job.CodeNotFound):
			w.log.Warn("dropping the outcome of a job that is no longer this worker's", "job", t.entry.JobID)
			return true
		case w.life.Err() == nil:
			w.log.Error("storing a job's outcome; trying again", "job", t.entry.JobID, "error", err)
		}
		select {
		case <-w.life.Done():
			return false
		case <-time.After(w.beat()):
		}
	}
}

// ifOwned restricts a transition to one run on one worker.
func ifOwned(worker string, run int, transition func(job.Job) (job.Job, error)) func(job.Job) (job.Job, error) {
	return func(j job.Job) (job.Job, error) {
		if !j.OwnedBy(worker, run) {
			return j, ErrClaimLost
		}
		return transition(j)
	}
}

// discard clears up after a run on this machine.
func (w *Worker) discard(entry store.JournalEntry) {
	defer w.dropCopies(entry)
	if !entry.Command || w.cfg.Commands == nil {
		return
	}
	if err := w.cfg.Commands.Discard(entry.JobID, entry.Run); err != nil {
		w.log.Warn("clearing up after a command", "job", entry.JobID, "error", err)
	}
}

// handlers is the Executor of tools that are Go functions.
type handlers struct{}

func (handlers) Execute(ctx context.Context, t *Task) (out job.Outcome, err error) {
	result, err := t.tool.Handler(ctx, t)
	if err != nil {
		return out, err
	}
	if illustrated, ok := result.(toolsets.Illustrated); ok {
		if out.Pictures, err = t.storePictures(ctx, illustrated.Pictures); err != nil {
			return out, err
		}
		result = illustrated.Result
	}
	if out.Result, err = job.Marshal(result); err != nil {
		return out, job.Errorf(job.CodeBadResult, "the result is not JSON: %v", err).AsPermanent()
	}
	return out, nil
}
