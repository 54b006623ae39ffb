package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
	"toolq/toolsets"
)

// The fixtures in this file are tools of toolq's own kind. What the suite sees
// of them is the work of the gateway and, for all but the inline ones, the queue.

// workflows has the tool that asks two things at once.
const workflows = `
toolset: fixture-workflows
tools:
  multi_input:
    description: Ask two questions at once.
    steps:
      - {name: first, tool: sign}
      - {name: second, tool: sign, needs: []}
`

// beat is longer than the gateway takes to pass on progress or a log line, so
// that each gets a notification of its own.
const beat = 1200 * time.Millisecond

type handler = func(context.Context, toolsets.Task) (any, error)

func fixtures(t *testing.T, manifestDir string) toolsets.Toolset {
	t.Helper()
	object := func(properties string) *jsonschema.Schema {
		return schema(t, `{"type":"object","properties":`+properties+`}`)
	}
	queued := func(name, input string, h handler) *toolsets.Tool {
		return &toolsets.Tool{Name: name, Mode: toolsets.Wait, NoJoin: true, Input: object(input), Handler: h}
	}
	ask := func(id, fields string) toolsets.Question {
		return toolsets.Question{ID: id, Message: "Please fill in the form.", Schema: object(fields)}
	}
	inline := func(name string, input *jsonschema.Schema, answer func() (any, error)) *toolsets.Tool {
		return &toolsets.Tool{Name: name, Input: input, Inline: func(context.Context, *toolsets.Call) (any, error) { return answer() }}
	}
	const name, ok, none = `{"name":{"type":"string"}}`, `{"ok":{"type":"boolean"}}`, `{}`

	return toolsets.Toolset{Name: "fixtures", Tools: []*toolsets.Tool{
		queued("test_simple_text", none, returnArgs),
		queued("test_error_handling", none, fail),
		queued("test_logging_tool", none, func(_ context.Context, task toolsets.Task) (any, error) {
			task.Logf("a line that nobody asked for")
			return "logged", nil
		}),
		queued("test_tool_with_logging", none, inThreeBeats(func(task toolsets.Task, i int) { task.Logf("stage %d", i) })),
		queued("test_tool_with_progress", none, inThreeBeats(func(task toolsets.Task, i int) {
			task.Progress(job.Progress{Done: float64(50 * i), Total: 100})
		})),

		queued("test_elicitation", `{"message":{"type":"string"}}`, asks(ask("user", `{"username":{"type":"string"},"email":{"type":"string"}}`))),
		queued("test_elicitation_sep1034_defaults", none, asks(ask("defaults", formWithDefaults))),
		queued("test_elicitation_sep1330_enums", none, asks(ask("choices", formWithChoices))),
		queued("test_streaming_elicitation", none, asks(ask("user_name", name))),
		queued("test_input_required_result_elicitation", none, asks(ask("user_name", name))),
		queued("test_input_required_result_request_state", none, asks(ask("confirm", ok))),
		queued("test_input_required_result_tampered_state", none, asks(ask("confirm", ok))),
		queued("test_input_required_result_multi_round", none, asks(ask("step1", name), ask("step2", `{"color":{"type":"string"}}`))),
		queued("test_input_required_result_list_roots", `{"file":{"type":"string","format":"path"}}`, func(_ context.Context, task toolsets.Task) (any, error) {
			return task.Job().Roots, nil
		}),

		queued("slow_compute", `{"seconds":{"type":"number"},"label":{"type":"string"}}`, func(ctx context.Context, task toolsets.Task) (any, error) {
			var in struct{ Seconds float64 }
			if err := task.Args().Decode(&in); err != nil {
				return nil, err
			}
			return "computed", pause(ctx, time.Duration(in.Seconds*float64(time.Second)))
		}),
		queued("failing_job", none, fail),
		queued("protocol_error_job", none, func(context.Context, toolsets.Task) (any, error) { panic("on purpose") }),
		queued("confirm_delete", `{"filename":{"type":"string"}}`, asks(toolsets.Question{ID: "delete", Message: "Delete the file?"})),
		queued("sign", none, asks(ask("signature", `{"name":{"type":"string"},"confirm":{"type":"boolean"}}`))),
		queued("test_tool_with_task", name, returnArgs),

		inline("test_image_content", nil, func() (any, error) {
			return toolsets.Illustrated{Result: struct{}{}, Pictures: []toolsets.Picture{{MediaType: "image/png", Data: pixel()}}}, nil
		}),
		inline("json_schema_2020_12_tool", schema(t, richSchema), func() (any, error) { return struct{}{}, nil }),
		inline("test_trigger_tool_change", nil, func() (any, error) {
			manifest := fmt.Appendf(nil, "{toolset: edited, tools: {edited: {description: Saved at %d., command: [date]}}}", time.Now().UnixNano())
			return struct{}{}, os.WriteFile(filepath.Join(manifestDir, "edited.yaml"), manifest, 0o600)
		}),
	}}
}

func returnArgs(_ context.Context, task toolsets.Task) (any, error) { return task.Args(), nil }

func fail(context.Context, toolsets.Task) (any, error) {
	return nil, errors.New("this tool always fails")
}

func inThreeBeats(report func(task toolsets.Task, i int)) handler {
	return func(ctx context.Context, task toolsets.Task) (any, error) {
		for i := range 3 {
			report(task, i)
			if err := pause(ctx, beat); err != nil {
				return nil, err
			}
		}
		return "done", nil
	}
}

// asks puts the questions in turn, and returns their answers.
func asks(questions ...toolsets.Question) handler {
	return func(_ context.Context, task toolsets.Task) (_ any, err error) {
		answers := map[string]toolsets.Args{}
		for _, q := range questions {
			if answers[q.ID], err = task.Ask(q); err != nil {
				return nil, err
			}
		}
		return answers, nil
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func schema(t *testing.T, text string) *jsonschema.Schema {
	t.Helper()
	s := new(jsonschema.Schema)
	must(t, json.Unmarshal([]byte(text), s))
	return s
}

func pixel() []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1))) // a buffer takes all
	return file.Bytes()
}

// The suite prescribes these schemas.
const (
	formWithDefaults = `{
		"name": {"type": "string", "default": "John Doe"},
		"age": {"type": "integer", "default": 30},
		"score": {"type": "number", "default": 95.5},
		"status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
		"verified": {"type": "boolean", "default": true}}`
	formWithChoices = `{
		"untitledSingle": {"type": "string", "enum": ["option1", "option2", "option3"]},
		"titledSingle": {"type": "string", "oneOf": [{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]},
		"legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
		"untitledMulti": {"type": "array", "items": {"type": "string", "enum": ["option1", "option2", "option3"]}},
		"titledMulti": {"type": "array", "items": {"anyOf": [{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]}}}`
	richSchema = `{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "additionalProperties": false,
		"$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"street": {"type": "string"}, "city": {"type": "string"}}}},
		"properties": {
			"name": {"type": "string"}, "address": {"$ref": "#/$defs/address"}, "phone": {"type": "string"}, "email": {"type": "string"},
			"contactMethod": {"type": "string", "enum": ["phone", "email"]}},
		"allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
		"if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
		"then": {"required": ["phone"]}, "else": {"required": ["email"]}}`
)
