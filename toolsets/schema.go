package toolsets

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
)

// The arguments that every queued tool takes besides its own.
const (
	ArgIdempotencyKey = "idempotency_key"
	ArgPriority       = "priority"
)

// maxKeyLength bounds an idempotency key.
const maxKeyLength = 256

// Field is one property of an object schema.
type Field struct {
	Name     string
	Required bool
	Schema   *jsonschema.Schema
}

// Object returns the schema of an object with these fields, in this order,
// and no others.
func Object(fields ...Field) *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type:                 "object",
		Properties:           make(map[string]*jsonschema.Schema, len(fields)),
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, f := range fields {
		schema.Properties[f.Name] = f.Schema
		schema.PropertyOrder = append(schema.PropertyOrder, f.Name)
		if f.Required {
			schema.Required = append(schema.Required, f.Name)
		}
	}
	return schema
}

// Fields returns the names of an object schema's properties, in their order.
func Fields(schema *jsonschema.Schema) []string {
	if schema == nil {
		return nil
	}
	if len(schema.PropertyOrder) == len(schema.Properties) {
		return slices.Clone(schema.PropertyOrder)
	}
	return slices.Sorted(maps.Keys(schema.Properties))
}

// Schema returns the input schema that clients see: Input, and for a queued
// tool also the idempotency key and the priority.
func (t *Tool) Schema() *jsonschema.Schema {
	if t.Input != nil && !t.Queued() {
		return t.Input
	}
	var fields []Field
	for _, name := range Fields(t.Input) {
		fields = append(fields, Field{name, slices.Contains(t.Input.Required, name), t.Input.Properties[name]})
	}
	if t.Queued() {
		fields = append(fields, queueFields()...)
	}
	return Object(fields...)
}

func queueFields() []Field {
	return []Field{
		{Name: ArgIdempotencyKey, Schema: &jsonschema.Schema{
			Type: "string", MaxLength: new(maxKeyLength),
			Description: "Repeating a call with the same key returns the same job instead of starting another.",
		}},
		{Name: ArgPriority, Schema: &jsonschema.Schema{
			Type: "string", Enum: Enum(job.Priorities()...),
			Description: "Order among waiting jobs.",
		}},
	}
}

// Enum turns strings into the value of a schema's Enum.
func Enum[S ~string](values ...S) []any {
	out := make([]any, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}

// Describe says in a few words which values a schema allows.
func Describe(s *jsonschema.Schema) string {
	if len(s.Enum) > 0 {
		choices := make([]string, len(s.Enum))
		for i, v := range s.Enum {
			choices[i] = Text(v)
		}
		return "one of " + strings.Join(choices, ", ")
	}
	switch s.Type {
	case "boolean":
		return "true or false"
	case "integer":
		return "an integer" + bounds(s)
	case "number":
		return "a number" + bounds(s)
	case "string":
		kind := "text"
		if s.Format == FormatPath {
			kind = "a path"
		}
		kind += count(s.MinLength, s.MaxLength, "characters")
		if s.Pattern != "" {
			kind += " matching " + s.Pattern
		}
		return kind
	case "array":
		kind := "a list" + count(s.MinItems, s.MaxItems, "items")
		if s.Items != nil && (s.Items.Type != "" || s.Items.Enum != nil) {
			kind += ", each " + Describe(s.Items)
		}
		return kind
	case "object":
		return "an object"
	}
	return "a value that fits its schema"
}

func bounds(s *jsonschema.Schema) string {
	number := func(f *float64) string { return strconv.FormatFloat(*f, 'f', -1, 64) }
	if s.Minimum != nil && s.Maximum != nil {
		return " from " + number(s.Minimum) + " to " + number(s.Maximum)
	}
	var parts []string
	for words, limit := range map[string]*float64{
		" of at least ": s.Minimum, " above ": s.ExclusiveMinimum, " of at most ": s.Maximum, " below ": s.ExclusiveMaximum,
	} {
		if limit != nil {
			parts = append(parts, words+number(limit))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " and")
}

func count(least, most *int, unit string) string {
	switch {
	case least != nil && most != nil && *least == *most:
		return fmt.Sprintf(" of %d %s", *least, unit)
	case least != nil && most != nil:
		return fmt.Sprintf(" of %d to %d %s", *least, *most, unit)
	case least != nil:
		return fmt.Sprintf(" of %d or more %s", *least, unit)
	case most != nil:
		return fmt.Sprintf(" of at most %d %s", *most, unit)
	}
	return ""
}

// FromText converts what a person typed, on a command line or in a table
// cell, to the type that a schema wants. Text that does not convert stays
// text, for [Tool.Check] to name.
func FromText(s *jsonschema.Schema, typed string) any {
	if s == nil {
		return typed
	}
	trimmed := strings.TrimSpace(typed)
	if !slices.Contains(s.Enum, any(typed)) {
		for _, choice := range s.Enum {
			if name, ok := choice.(string); ok && strings.EqualFold(name, trimmed) {
				return name
			}
		}
	}
	value, err := ParseValue([]byte(trimmed))
	switch s.Type {
	case "string":
		return typed
	case "boolean":
		switch strings.ToLower(trimmed) {
		case "true", "yes", "y", "on", "1":
			return true
		case "false", "no", "n", "off", "0":
			return false
		}
	case "integer", "number":
		if n, ok := value.(json.Number); ok {
			return n
		}
		if f, err := strconv.ParseFloat(trimmed, 64); err == nil && !strings.ContainsAny(trimmed, "nNxX_") {
			return json.Number(strconv.FormatFloat(f, 'f', -1, 64)) // such as +5, .5 or 007
		}
	case "array":
		if list, ok := value.([]any); ok {
			return list
		}
		return []any{FromText(s.Items, typed)}
	default:
		if err == nil {
			return value
		}
	}
	return typed
}

// Suggest returns ` (did you mean "x"?)` if one of the known names is close
// to the given one, and else "".
func Suggest(name string, known []string) string {
	if len(name) > 64 {
		return ""
	}
	best, least := "", min(2, len(name)/2)+1
	for _, candidate := range known {
		if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// Coerce fits a value from one tool to an input of another: a number or a
// boolean becomes text where text is wanted, and text is read as [FromText] would.
func Coerce(s *jsonschema.Schema, value any) any {
	if s == nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(value))
		for name, item := range value {
			out[name] = Coerce(s.Properties[name], item)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = Coerce(s.Items, item)
		}
		return out
	case string:
		if s.Type != "" && s.Type != "string" {
			return FromText(s, value)
		}
	case json.Number, bool:
		if s.Type == "string" {
			return Text(value)
		}
	}
	return value
}
