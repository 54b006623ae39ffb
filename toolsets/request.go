package toolsets

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"toolq/job"
)

// Origin says who makes a call, from where, and what they may do.
type Origin struct {
	// Caller is empty for the user who owns the installation.
	Caller string
	// Admin lets a named caller reach everybody's jobs, as the owner can.
	Admin bool
	// Dir and Environ are the surroundings of a caller on this machine.
	Dir     string
	Environ []string
	// Roots confine paths, and Toolsets the tools; none means no limit.
	Roots    []string
	Toolsets []string
	// MaxUnfinished bounds the caller's unfinished jobs; zero means no limit.
	MaxUnfinished int
	// Sent is set on a worker, for a caller whose files are not on this machine.
	// It has the paths whose files the caller sent along.
	Sent job.PathSet
}

// OnlyCaller returns whose jobs the caller may see and steer, or "" for all.
func (o Origin) OnlyCaller() string {
	if o.Admin {
		return ""
	}
	return o.Caller
}

// MayUse reports whether the caller may call the tools of a toolset.
func (o Origin) MayUse(toolset string) bool {
	return len(o.Toolsets) == 0 || toolset == JobTools || slices.Contains(o.Toolsets, toolset)
}

// Getenv returns one of the caller's variables. For a caller that is not on
// this machine, this process's own stand in.
func (o Origin) Getenv(name string) string {
	if o.Environ == nil {
		return os.Getenv(name)
	}
	return o.getenv(name)
}

func (o Origin) getenv(name string) string {
	for _, entry := range slices.Backward(o.Environ) { // the last entry of a name wins
		if key, value, ok := strings.Cut(entry, "="); ok && key == name {
			return value
		}
	}
	return ""
}

// Draft is a call on its way to becoming a job; see [Tool.Prepare].
type Draft struct {
	Catalog *Catalog
	Origin  Origin
	Args    Args
	// Labels are facts that the job can be listed by.
	Labels map[string]string
	// Calls are tools that the job will call besides its workflow's steps.
	Calls []*Tool
	// Paths are files that those calls will name, besides the tool's own declared ones.
	Paths []job.Path
}

var queueChecker = &Tool{Name: "the call", Input: Object(queueFields()...)}

// Request turns a call of a queued tool into a request for a job. It checks
// the arguments, makes paths absolute and saves the caller's environment.
func (c *Catalog) Request(t *Tool, args Args, from Origin) (job.Request, error) {
	req, calls, err := c.draft(t, args, from)
	if len(req.Paths) > 0 {
		req.Pools = workPools(c.reach(append(calls, t)))
	}
	if err != nil || from.Environ == nil {
		return req, err
	}
	if req.Profile, err = c.saveProfile(from, c.reach(append(calls, t))); err != nil {
		return job.Request{}, fmt.Errorf("saving the caller's environment: %w", err)
	}
	return req, nil
}

// Repeat vets the request that retries a job as it would a new call, and gives
// it the present surroundings of a caller on this machine: a missing variable
// may be the very thing that they have mended.
func (c *Catalog) Repeat(req job.Request, from Origin) (job.Request, error) {
	t, err := c.LookupFor(req.Tool, from)
	if err != nil {
		return req, err
	}
	args, err := ParseArgs(req.Args)
	if err != nil {
		return req, err
	}
	if from.Roots, err = Narrow(from.Roots, req.Roots); err != nil {
		return req, err
	}
	earlier, found, err := c.loadProfile(req.Profile)
	if err != nil {
		return req, err
	}
	if found && from.Environ != nil {
		maps.Copy(earlier.Env, parseEnviron(from.Environ))
		from.Dir, from.Environ = earlier.Dir, earlier.Environ()
	} else {
		from.Environ = nil
	}
	fresh, err := c.Request(t, args, from)
	req.Pool, req.Roots, req.MaxUnfinished = fresh.Pool, fresh.Roots, fresh.MaxUnfinished
	req.Paths, req.Pools = fresh.Paths, fresh.Pools
	req.Profile = cmp.Or(fresh.Profile, req.Profile)
	return req, err
}

// OriginOf returns the origin on whose behalf a job calls other tools.
func (c *Catalog) OriginOf(j job.Job) (Origin, error) {
	from := Origin{Caller: j.Caller, Roots: j.Roots}
	profile, found, err := c.loadProfile(j.Profile)
	if found {
		from.Dir, from.Environ = profile.Dir, profile.Environ()
	}
	return from, err
}

// Draft is [Catalog.Request] without the profile: it changes nothing on disk.
func (c *Catalog) Draft(t *Tool, args Args, from Origin) (job.Request, error) {
	req, _, err := c.draft(t, args, from)
	return req, err
}

func (c *Catalog) draft(t *Tool, args Args, from Origin) (req job.Request, calls []*Tool, err error) {
	if !t.Queued() {
		return req, nil, job.Errorf(job.CodeInvalid, "%s answers at once and cannot run as a job", t.Name).AsPermanent()
	}
	queue, err := queueChecker.Check(Args{ArgIdempotencyKey: args[ArgIdempotencyKey], ArgPriority: args[ArgPriority]})
	if err != nil {
		return req, nil, err
	}
	args = maps.Clone(args)
	delete(args, ArgIdempotencyKey)
	delete(args, ArgPriority)

	if t.Screen != nil {
		if err := t.Screen(args); err != nil {
			return req, nil, err
		}
	}
	draft := &Draft{Catalog: c, Origin: from, Labels: map[string]string{}}
	if draft.Args, err = c.Admit(t, args, from); err != nil {
		return req, nil, err
	}
	if t.Prepare != nil {
		if err := t.Prepare(draft); err != nil {
			return req, nil, err
		}
	}
	req = job.Request{
		Spec: job.Spec{
			Tool: t.Name, Toolset: t.Toolset, Pool: t.Pool,
			Priority: cmp.Or(job.Priority(queue.String(ArgPriority)), t.Priority, job.Normal),
			Caller:   from.Caller, Roots: from.Roots, Labels: draft.Labels,
		},
		Key: queue.String(ArgIdempotencyKey), Join: !t.NoJoin, MaxUnfinished: from.MaxUnfinished,
	}
	if req.Paths, err = c.paths(t, draft.Args); err != nil {
		return req, nil, err
	}
	req.Paths = append(req.Paths, draft.Paths...)
	req.Args, err = job.Marshal(draft.Args)
	return req, draft.Calls, err
}

// Admit checks arguments against a tool's schema, the roots and the rules for
// command lines. The gateway does so before it queues a job, and the worker
// again before it runs one, each by its own configuration.
func (c *Catalog) Admit(t *Tool, args Args, from Origin) (Args, error) {
	args, err := t.Check(args)
	if err != nil {
		return nil, err
	}
	admit := func(p job.Path) (string, error) { return c.admitPath(p, from) }
	for _, name := range Fields(t.Input) {
		if args[name] == nil {
			continue
		}
		if args[name], err = mapPaths(t.Input.Properties[name], args[name], admit); err != nil {
			refusal := job.AsError(fmt.Errorf("%s: %s: %w", t.Name, name, err)).AsPermanent()
			if refusal.Code == job.CodeFailed {
				refusal.Code = job.CodeInvalid
			}
			return nil, refusal
		}
	}
	if t.Command != nil {
		// What only the worker knows is given a stand-in.
		env := map[string]string{}
		for _, name := range slices.Concat(basicVariables, t.Command.Inherit) {
			env[name] = name
		}
		if _, err := t.Argv(t.Command.Scope(args, "id", "scratch", env)); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// reach returns the tools together with all that their workflows call.
func (c *Catalog) reach(tools []*Tool) []*Tool {
	known := c.current().tools
	for i := 0; i < len(tools); i++ {
		if tools[i].Workflow == nil {
			continue
		}
		for _, step := range tools[i].Workflow.Steps {
			if t := known[step.Tool]; t != nil && !slices.Contains(tools, t) {
				tools = append(tools, t)
			}
		}
	}
	return tools
}
