package toolsets

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
)

// EncodeSchema returns the same JSON value as json.Marshal, many times faster.
// A client waits for a hundred schemas at every start, and the library encodes
// each level of each by reflection, several times over. It leaves out what [File]
// declares, which is nothing to a client.
func EncodeSchema(s *jsonschema.Schema) (json.RawMessage, error) {
	e := schemaEncoder{out: make([]byte, 0, 128+160*len(s.Properties))}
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
	if fileRole(s) != "" {
		plain := *s
		plain.Extra, s = nil, &plain
	}
	if (s.Type == "") == (len(s.Types) == 0) || hasRareKeywords(s) {
		e.value(s)
		return
	}
	if e.raw(`{"type":`); s.Type != "" {
		e.text(s.Type)
	} else {
		list(e, s.Types)
	}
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
	number(e, "minLength", s.MinLength)
	number(e, "maxLength", s.MaxLength)
	if s.Enum != nil {
		list(e.key("enum"), s.Enum)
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
		list(e.key("required"), s.Required)
	}
	switch extra := s.AdditionalProperties; {
	case extra == nil:
	case isFalse(extra):
		e.key("additionalProperties").raw("false")
	default:
		e.key("additionalProperties").schema(extra)
	}
}

// hasRareKeywords names every field that the encoder does not write. A test
// holds it to that, since finding them by reflection would double the time.
func hasRareKeywords(s *jsonschema.Schema) bool {
	texts := len(s.ID) + len(s.Schema) + len(s.Ref) + len(s.Comment) + len(s.Anchor) + len(s.DynamicAnchor) + len(s.DynamicRef) +
		len(s.ContentEncoding) + len(s.ContentMediaType)
	return texts > 0 || s.Deprecated || s.ReadOnly || s.WriteOnly || s.UniqueItems ||
		cmp.Or(s.MultipleOf, s.ExclusiveMaximum) != nil ||
		cmp.Or(s.MinContains, s.MaxContains, s.MinProperties, s.MaxProperties) != nil ||
		cmp.Or(s.AdditionalItems, s.Contains, s.UnevaluatedItems, s.PropertyNames, s.UnevaluatedProperties, s.Not, s.If, s.Then, s.Else, s.ContentSchema) != nil ||
		s.Const != nil || s.Examples != nil || s.Extra != nil || s.Vocabulary != nil ||
		s.AllOf != nil || s.AnyOf != nil || s.OneOf != nil || s.PrefixItems != nil || s.ItemsArray != nil ||
		s.Defs != nil || s.Definitions != nil || s.PatternProperties != nil ||
		s.DependencySchemas != nil || s.DependencyStrings != nil || s.DependentRequired != nil || s.DependentSchemas != nil
}

// isFalse recognises a schema that no value fits, whatever else it says.
func isFalse(s *jsonschema.Schema) bool {
	return s.Not != nil && reflect.ValueOf(s.Not).Elem().IsZero()
}

func number[N int | float64](e *schemaEncoder, key string, n *N) {
	if n != nil {
		e.key(key).raw(strconv.FormatFloat(float64(*n), 'f', -1, 64))
	}
}

func list[T any](e *schemaEncoder, items []T) {
	e.raw("[")
	for i, item := range items {
		if i > 0 {
			e.raw(",")
		}
		if text, ok := any(item).(string); ok {
			e.text(text)
		} else {
			e.value(item)
		}
	}
	e.raw("]")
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
