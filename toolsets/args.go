package toolsets

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"toolq/job"
)

// MaxDepth is how deeply the arguments of a call may nest.
const MaxDepth = 32

// Args are the arguments of a call, as JSON values. Numbers are json.Number,
// so that they reach a command with every digit that the caller sent.
type Args map[string]any

// ParseArgs reads a JSON object. Empty input and null mean no arguments.
func ParseArgs(data []byte) (Args, error) {
	if len(data) > job.MaxArgsBytes {
		return nil, job.Errorf(job.CodeInvalid, "the arguments take %d bytes; the limit is %d", len(data), job.MaxArgsBytes)
	}
	if Depth(data) > MaxDepth {
		return nil, job.Errorf(job.CodeInvalid, "the arguments nest more than %d levels deep", MaxDepth)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return Args{}, nil
	}
	value, err := ParseValue(data)
	if err != nil {
		return nil, job.Errorf(job.CodeInvalid, "the arguments are not valid JSON: %v", err)
	}
	switch value := value.(type) {
	case nil:
		return Args{}, nil
	case map[string]any:
		return value, nil
	}
	return nil, job.Errorf(job.CodeInvalid, "the arguments must be a JSON object, not %s", quote(value))
}

// ParseValue reads exactly one JSON value, keeping numbers as json.Number.
func ParseValue(data []byte) (any, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var value any
	if err := dec.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the first value")
	}
	return value, nil
}

// Depth returns how deeply JSON text nests, without parsing it.
func Depth(data []byte) int {
	var depth, deepest int
	var inString bool
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}

// String returns the named argument if it is a string, and else "".
func (a Args) String(name string) string {
	s, _ := a[name].(string)
	return s
}

// Bool reports whether the named argument is true.
func (a Args) Bool(name string) bool {
	b, _ := a[name].(bool)
	return b
}

// Strings returns the strings in the named argument, be it one or a list.
func (a Args) Strings(name string) []string {
	var out []string
	for _, item := range asList(a[name]) {
		if s, ok := item.(string); ok {
			out = append(out, s)
		}
	}
	return out
}

// Decode fills the struct that into points at, as json.Unmarshal would.
func (a Args) Decode(into any) error {
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode(into)
}

// Typed makes t an inline tool whose arguments are checked against t.Input
// and decoded into In before fn sees them. It returns t.
func Typed[In any](t *Tool, fn func(context.Context, *Call, In) (any, error)) *Tool {
	t.Inline = func(ctx context.Context, call *Call) (any, error) {
		args, err := ParseArgs(call.Arguments)
		if err != nil {
			return nil, err
		}
		if args, err = t.Check(args); err != nil {
			return nil, err
		}
		var in In
		if err := args.Decode(&in); err != nil {
			return nil, job.Errorf(job.CodeInvalid, "%s: %v", t.Name, err)
		}
		return fn(ctx, call, in)
	}
	return t
}

func asList(value any) []any {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		return value
	}
	return []any{value}
}

// Text renders a value for a command line or a message: a string as it is, and all else as JSON.
func Text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	}
	data, err := job.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(data)
}

// quote shows a caller's value in an error message.
func quote(value any) string {
	data, _ := job.Marshal(value) // it came from JSON
	return job.Clip(string(data), 60)
}
