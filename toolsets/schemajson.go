package toolsets

import (
	"encoding/json"
	"reflect"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
)

// EncodeSchema returns the same JSON value as json.Marshal, many times faster.
// A client waits for a hundred schemas at every start, and the library encodes
// each level of each by reflection, several times over.
func EncodeSchema(s *jsonschema.Schema) (json.RawMessage, error) {
	e := schemaEncoder{out: make([]byte, 0, 1024)}
	e.schema(s)
	return e.out, e.err
}

type schemaEncoder struct {
	out []byte
	err error
}

// schema writes the common keywords itself, and leaves any schema with others
// to the library.
func (e *schemaEncoder) schema(s *jsonschema.Schema) {
	rest := *s
	rest.Type, rest.Title, rest.Description, rest.Format, rest.Pattern, rest.Enum, rest.Default = "", "", "", "", "", nil, nil
	rest.Minimum, rest.Maximum, rest.ExclusiveMinimum, rest.MinItems, rest.MaxItems, rest.MaxLength = nil, nil, nil, nil, nil, nil
	rest.Items, rest.Properties, rest.PropertyOrder, rest.Required, rest.AdditionalProperties = nil, nil, nil, nil, nil
	if s.Type == "" || !reflect.ValueOf(&rest).Elem().IsZero() {
		e.value(s)
		return
	}
	e.raw(`{"type":`)
	e.text(s.Type)
	for _, field := range [...]struct{ key, text string }{
		{"title", s.Title}, {"description", s.Description}, {"format", s.Format}, {"pattern", s.Pattern},
	} {
		if field.text != "" {
			e.key(field.key).text(field.text)
		}
	}
	number(e, "minimum", s.Minimum)
	number(e, "maximum", s.Maximum)
	number(e, "exclusiveMinimum", s.ExclusiveMinimum)
	number(e, "minItems", s.MinItems)
	number(e, "maxItems", s.MaxItems)
	number(e, "maxLength", s.MaxLength)
	if s.Enum != nil {
		e.key("enum").value(s.Enum)
	}
	if s.Default != nil {
		e.key("default").raw(string(s.Default))
	}
	if s.Items != nil {
		e.key("items").schema(s.Items)
	}
	e.object(s)
	e.raw("}")
}

func (e *schemaEncoder) object(s *jsonschema.Schema) {
	if s.Properties != nil {
		e.key("properties").raw("{")
		for _, name := range Fields(s) {
			e.key(name).schema(s.Properties[name])
		}
		e.raw("}")
	}
	if len(s.Required) > 0 {
		e.key("required").value(s.Required)
	}
	switch extra := s.AdditionalProperties; {
	case extra == nil:
	case reflect.DeepEqual(extra, nothing):
		e.key("additionalProperties").raw("false")
	default:
		e.key("additionalProperties").schema(extra)
	}
}

// nothing is the schema that no value fits.
var nothing = &jsonschema.Schema{Not: &jsonschema.Schema{}}

func number[N int | float64](e *schemaEncoder, key string, n *N) {
	if n != nil {
		e.key(key).raw(strconv.FormatFloat(float64(*n), 'f', -1, 64))
	}
}

func (e *schemaEncoder) key(name string) *schemaEncoder {
	if e.out[len(e.out)-1] != '{' {
		e.raw(",")
	}
	e.text(name)
	e.raw(":")
	return e
}

func (e *schemaEncoder) raw(s string) { e.out = append(e.out, s...) }

func (e *schemaEncoder) text(s string) {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			e.value(s)
			return
		}
	}
	e.out = append(append(append(e.out, '"'), s...), '"')
}

func (e *schemaEncoder) value(v any) {
	data, err := job.Marshal(v)
	if e.out = append(e.out, data...); err != nil {
		e.err = err
	}
}
