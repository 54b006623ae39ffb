package toolsets_test

import (
	"encoding/json"
	"errors"
	"flag"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"pgregory.net/rapid"

	"toolq/job"
	"toolq/toolsets"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func drawSchema(t *rapid.T, depth int) *jsonschema.Schema {
	maybe := func() bool { return rapid.IntRange(0, 3).Draw(t, "maybe") == 0 }
	number, count := rapid.Ptr(rapid.Float64Range(-1e9, 1e9), true), rapid.Ptr(rapid.IntRange(0, 99), true)
	s := &jsonschema.Schema{
		Type: rapid.SampledFrom([]string{"", "string", "object", "array"}).Draw(t, "type"), Description: rapid.String().Draw(t, "description"),
		Minimum: number.Draw(t, "minimum"), ExclusiveMinimum: number.Draw(t, "above"), MaxItems: count.Draw(t, "items"), UniqueItems: maybe(),
	}
	if maybe() {
		s.Enum, s.Default, s.Pattern = []any{"a", 1.5}, json.RawMessage("0"), `\d`
	}
	if depth > 0 && maybe() {
		s.Items, s.AdditionalProperties = drawSchema(t, depth-1), drawSchema(t, depth-1)
	} else if depth > 0 {
		object := toolsets.Object(toolsets.Field{Name: rapid.String().Draw(t, "name"), Required: maybe(), Schema: drawSchema(t, depth-1)})
		s.Properties, s.Required, s.AdditionalProperties = object.Properties, object.Required, object.AdditionalProperties
	}
	return s
}

func TestEncodeSchemaAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchema(t, 3)
		if slow, _ := json.Marshal(s); !sameJSON(s, slow) {
			t.Fatalf("it is not encoded as %s", slow)
		}
	})
}

func TestEncodeSchemaDropsNoKeyword(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[jsonschema.Schema]()) {
		s := &jsonschema.Schema{Type: "object"}
		fill(reflect.ValueOf(s).Elem().FieldByIndex(field.Index))
		if s.Default != nil {
			s.Default = json.RawMessage("0")
		}
		if slow, err := json.Marshal(s); err == nil && !sameJSON(s, slow) {
			t.Errorf("%s is not encoded as %s", field.Name, slow)
		}
	}
}

// fill gives v some value that is not empty.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("x"), item)
	}
}

func sameJSON(s *jsonschema.Schema, library []byte) bool {
	ours, err := toolsets.EncodeSchema(s)
	var got, want any
	return errors.Join(err, json.Unmarshal(ours, &got), json.Unmarshal(library, &want)) == nil && reflect.DeepEqual(got, want)
}

func TestTypedTextTakesTheWantedType(t *testing.T) {
	for _, test := range [][3]string{
		{`{"type":"string"}`, "007", `"007"`},
		{`{"type":"integer"}`, " 007 ", "7"},
		{`{"type":"number"}`, "NaN", `"NaN"`},
		{`{"type":"boolean"}`, "Yes", "true"},
		{`{"type":"string","enum":["left"]}`, "LEFT", `"left"`},
		{`{"type":"array","items":{"type":"integer"}}`, "3", "[3]"},
		{`{"type":"array","items":{"type":"string"}}`, `["a","b"]`, `["a","b"]`},
		{`{"type":"object"}`, `{"a":1}`, `{"a":1}`},
	} {
		var s jsonschema.Schema
		if err := json.Unmarshal([]byte(test[0]), &s); err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(toolsets.FromText(&s, test[1])); string(got) != test[2] {
			t.Errorf("%s takes %q as %s", test[0], test[1], got)
		}
	}
}

func TestAnyJobMakesASmallReport(t *testing.T) {
	catalog := toolsets.NewCatalog(toolsets.CatalogConfig{})
	rapid.Check(t, func(t *rapid.T) {
		text := func(most int) string {
			unit := rapid.SampledFrom([]string{"a", `"`, "<", "é", "\x01"}).Draw(t, "unit")
			return strings.Repeat(unit, rapid.IntRange(0, most/len(unit)).Draw(t, "size"))
		}
		quoted := func(most int) json.RawMessage { data, _ := job.Marshal(text(most)); return data }
		j := job.New(job.NewID(), job.Spec{Tool: "t", Args: quoted(job.MaxInlineBytes)}, time.Now())
		out := job.Outcome{
			Result: quoted(job.MaxInlineBytes), Error: job.Errorf(job.CodeFailed, "%s", text(5000)).WithHint("%s", text(5000)),
			Warnings: []string{text(500), text(500)}, Progress: &job.Progress{Message: text(300), Details: map[string]any{"k": text(200)}},
		}
		for range rapid.IntRange(1, 30).Draw(t, "runs") {
			j, _ = j.Start("worker", 100, time.Now())
			j, _ = j.End(out, 0, time.Now())
		}
		if report := catalog.Report(j).Small(); !toolsets.Fits(report) || report.Error == nil {
			t.Fatalf("it does not fit, or lost its error: %+v", report)
		}
	})
}

func TestAFaultWithinAListNamesItsProperty(t *testing.T) {
	point := toolsets.Object(toolsets.Field{Name: "x", Schema: &jsonschema.Schema{Type: "number"}})
	tool := &toolsets.Tool{Name: "draw", Input: toolsets.Object(toolsets.Field{
		Name: "line", Schema: &jsonschema.Schema{Type: "array", Items: point, MinItems: new(2), MaxItems: new(2)},
	})}
	_, err := tool.Check(toolsets.Args{"line": []any{map[string]any{"x": nil}, map[string]any{}}})
	if want := `a list of 2 items, each an object (x: type: null has`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q in it", err, want)
	}
}
