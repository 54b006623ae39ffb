//go:build onnx

package gpu

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"runtime/debug"
	"time"

	ort "github.com/yalue/onnxruntime_go"

	"toolq/consumers/onnx"
	"toolq/job"
	"toolq/toolsets/maskqc"
	"toolq/toolsets/maskqc/bundle"
)

// Defaults of [Config].
const (
	maxDefaultThreads = 8
	cpuBatch          = 1
	cudaBatch         = 16
)

// Config sets up an [Engine].
type Config struct {
	// Device is [Auto] if unset.
	Device Device
	// Threads is how many cores a model may use. Zero means all, up to 8.
	Threads uint8
	// Batch is how many slices run at once, and changes no result. Zero means 1 on a CPU and 16 on a card.
	Batch uint8
	// Log is slog's default logger if unset.
	Log *slog.Logger
}

// Engine is a [maskqc.Reconstructor] for one device. Calls take turns. A model
// is loaded by its first call, and stays until its task gets another.
type Engine struct {
	// Runtime is the version of ONNX Runtime.
	Runtime string
	// Device is the one in use, and never [Auto].
	Device Device

	batch   int
	log     *slog.Logger
	options *ort.SessionOptions
	// turn is held by the call that runs, and guards models.
	turn   chan struct{}
	models map[string]*model
}

// Open loads ONNX Runtime and settles on a device. A card that was asked for by name must work.
func Open(cfg Config) (*Engine, error) {
	version, err := onnx.Open()
	if err != nil {
		return nil, err
	}
	e := &Engine{Runtime: version, log: cmp.Or(cfg.Log, slog.Default()), turn: make(chan struct{}, 1), models: map[string]*model{}}
	threads := cmp.Or(int(cfg.Threads), min(runtime.GOMAXPROCS(0), maxDefaultThreads))
	if device := cmp.Or(cfg.Device, Auto); device != Auto {
		err = e.use(device, threads)
	} else if why := e.use(firstCard, threads); why != nil {
		e.log.Info("models will run on the CPU", "reason", why)
		err = e.use(CPU, threads)
	}
	if err != nil {
		return nil, err
	}
	if e.batch = cmp.Or(int(cfg.Batch), cudaBatch); e.Device == CPU {
		e.batch = cmp.Or(int(cfg.Batch), cpuBatch)
	}
	return e, nil
}

func (e *Engine) use(device Device, threads int) error {
	options, err := sessionOptions(device, threads)
	if err == nil && device != CPU {
		if err = try(options); err != nil {
			release(options)
		}
	}
	if err != nil {
		return job.Errorf(job.CodeUnavailable, "the device %s cannot be used: %v", device, err).
			WithHint("CUDA needs a build of ONNX Runtime that has it, named in %s. Or use --device cpu.", onnx.Variable)
	}
	e.Device, e.options = device, options
	return nil
}

// try loads the shipped model, because a missing card or driver shows only when a graph is loaded.
func try(options *ort.SessionOptions) error {
	b, err := bundle.Builtin()
	if err != nil {
		return err
	}
	m, err := load(b, options)
	if err == nil {
		m.close()
	}
	return err
}

// Close waits for a running call and unloads the models. The engine must not be used again.
func (e *Engine) Close() {
	e.turn <- struct{}{}
	for _, m := range e.models {
		m.close()
	}
	release(e.options)
}

// Reconstruct draws the mask that the model believes in, on the grid of the request's mask.
func (e *Engine) Reconstruct(ctx context.Context, req maskqc.Request) (out maskqc.Reconstruction, err error) {
	if req.Steps < 1 || req.Steps > bundle.MaxSteps {
		return out, unfit("%d steps were asked for, and the limits are 1 and %d", req.Steps, bundle.MaxSteps)
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return out, context.Cause(ctx)
	}
	m, err := e.model(req)
	if err != nil {
		return out, err
	}
	m.busy = 0
	s := sampler{network: m, steps: req.Steps, seed: req.Seed}
	if req.Bundle.Preprocessing.Volume != nil {
		out, err = reconstructVolume(ctx, s, req)
	} else {
		out, err = reconstructSlices(ctx, s, req, e.batch)
	}
	e.log.Debug("ran a model", "task", req.Bundle.Task, "runtime_seconds", m.busy.Seconds())
	out.Device, out.Steps = string(e.Device), req.Steps
	return out, err
}

// model returns the request's model, warm if it can.
func (e *Engine) model(req maskqc.Request) (*model, error) {
	task := req.Bundle.Task
	if m := e.models[task]; m != nil {
		if reflect.DeepEqual(m.bundle.Graphs, req.Bundle.Graphs) {
			return m, nil
		}
		m.close()
		delete(e.models, task)
	}
	req.Progress(0, 0, fmt.Sprintf("loading the %s model", task))
	started := time.Now()
	m, err := load(req.Bundle, e.options)
	if err != nil {
		return nil, err
	}
	if !req.Bundle.Shipped() {
		debug.FreeOSMemory() // The files, of up to half a gigabyte, are garbage now.
	}
	e.log.Info("loaded a model", "task", task, "device", e.Device, "took", time.Since(started).Round(time.Millisecond))
	e.models[task] = m
	return m, nil
}
