package toolsets

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
)

// Check returns args with defaults filled in, or one error that names every
// argument that is missing, unknown or wrong. A null counts as left out.
func (t *Tool) Check(args Args) (Args, error) {
	t.compile.Do(func() { t.checker = newChecker(t.Input) })
	checked, problems := t.checker.check(args)
	if len(problems) > 0 {
		return nil, job.Errorf(job.CodeInvalid, "%s: %s", t.Name, strings.Join(problems, "; ")).
			WithHint("%s", t.checker.usage()).AsPermanent()
	}
	return checked, nil
}

// CheckAnswer checks an answer against the schema of its question, and
// returns it with defaults filled in.
func CheckAnswer(q job.Question, answer Args) (json.RawMessage, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(q.Schema, &schema); err != nil {
		return nil, fmt.Errorf("reading the question's schema: %w", err)
	}
	c := newChecker(&schema)
	checked, problems := c.check(answer)
	if len(problems) > 0 {
		return nil, job.Errorf(job.CodeInvalid, "the answer does not fit the question: %s", strings.Join(problems, "; ")).
			WithHint("%s", c.usage())
	}
	return job.Marshal(checked)
}

// A checker validates an object field by field, because the schema library
// stops at the first fault and a caller should learn of all of them at once.
type checker struct {
	schema *jsonschema.Schema
	fields map[string]*jsonschema.Resolved
	broken error
}

func newChecker(schema *jsonschema.Schema) *checker {
	if schema == nil {
		schema = &jsonschema.Schema{Type: "object"}
	}
	c := &checker{schema: schema, fields: map[string]*jsonschema.Resolved{}}
	for name, field := range schema.Properties {
		resolved, err := field.Resolve(nil)
		if err != nil {
			c.broken = fmt.Errorf("the schema of %s is broken: %w", name, err)
		}
		c.fields[name] = resolved
	}
	return c
}

func (c *checker) check(args Args) (checked Args, problems []string) {
	if c.broken != nil {
		return nil, []string{c.broken.Error()}
	}
	checked = make(Args, len(c.fields))
	for _, name := range Fields(c.schema) {
		field, value := c.schema.Properties[name], args[name]
		if value == nil && field.Default != nil {
			value, _ = ParseValue(field.Default) // a default that does not parse counts as none
		}
		if value == nil {
			if slices.Contains(c.schema.Required, name) {
				problems = append(problems, fmt.Sprintf("%s is missing (%s)", name, Describe(field)))
			}
			continue
		}
		if err := c.fields[name].Validate(withFloats(value)); err != nil {
			problems = append(problems, fmt.Sprintf("%s must be %s, not %s", name, expectation(field, err), quote(value)))
			continue
		}
		checked[name] = withPlainIntegers(field, value)
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if c.fields[name] == nil {
			problems = append(problems, fmt.Sprintf("%s is unknown%s", quote(name), Suggest(name, Fields(c.schema))))
		}
	}
	return checked, problems
}

func (c *checker) usage() string {
	names := Fields(c.schema)
	if len(names) == 0 {
		return "It takes no arguments."
	}
	for i, name := range names {
		if slices.Contains(c.schema.Required, name) {
			names[i] += " (required)"
		}
	}
	return "It takes " + strings.Join(names, ", ") + "."
}

// expectation says what a field wants. For shapes that Describe cannot put
// into a few words it adds the validator's own finding.
func expectation(field *jsonschema.Schema, err error) string {
	inner := field
	if field.Items != nil {
		inner = field.Items
	}
	if inner.Type == "" && inner.Enum == nil || inner.Type == "object" || inner.Type == "array" ||
		field.UniqueItems || inner.MultipleOf != nil {
		return fmt.Sprintf("%s (%s)", Describe(field), job.Clip(finding(err), 200))
	}
	return Describe(field)
}

// finding is the validator's error without its way down the schema, of which
// only the innermost property's name is kept.
func finding(err error) string {
	text, where := err.Error(), ""
	for strings.HasPrefix(text, "validating ") {
		var step string
		step, text, _ = strings.Cut(text, ": ")
		if dir, name := path.Split(step); strings.HasSuffix(dir, "/properties/") {
			where = name + ": "
		}
	}
	return where + strings.Replace(text, "<invalid reflect.Value>", "null", 1)
}

// withFloats copies a value into the form that the validator knows.
func withFloats(value any) any {
	return MapLeaves(value, func(leaf any) any {
		if n, ok := leaf.(json.Number); ok {
			if f, err := n.Float64(); err == nil {
				return f
			}
			return nil // beyond float64, and so no valid number
		}
		return leaf
	})
}

// withPlainIntegers spells an integer sent as 5.0 or 1e3 the way programs expect.
func withPlainIntegers(field *jsonschema.Schema, value any) any {
	if field.Type != "integer" && (field.Items == nil || field.Items.Type != "integer") {
		return value
	}
	return MapLeaves(value, func(leaf any) any {
		if n, ok := leaf.(json.Number); ok && strings.ContainsAny(string(n), ".eE") {
			if f, err := n.Float64(); err == nil && f == math.Trunc(f) {
				return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
			}
		}
		return leaf
	})
}

// MapLeaves copies a JSON value, replacing all that is neither list nor object.
func MapLeaves(value any, replace func(leaf any) any) any {
	switch value := value.(type) {
	case Args:
		return MapLeaves(map[string]any(value), replace)
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, item := range value {
			out[key] = MapLeaves(item, replace)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = MapLeaves(item, replace)
		}
		return out
	}
	return replace(value)
}
