package champollion

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/format"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolq/configs"
	"toolq/toolsets"
)

var update = flag.Bool("update", false, "rewrite manifest_gen.go from the manifest")

const generated = `// Code generated from configs/champollion/tools.yaml by go generate; DO NOT EDIT.

package champollion

import (
	"regexp"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/toolsets"
)

// declared returns the toolset as its manifest declares it.
func declared() toolsets.Toolset {
	text := toolsets.ParseTemplate
	patterns := map[string]*regexp.Regexp{}
	pattern := func(s string) *regexp.Regexp {
		if patterns[s] == nil {
			patterns[s] = regexp.MustCompile(s)
		}
		return patterns[s]
	}
	return %s
}
`

func TestManifestIsCompiled(t *testing.T) {
	set, problems := toolsets.ParseManifest("tools.yaml", configs.ChampollionTools)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	set.Source = ""
	for _, tool := range set.Tools {
		if tool.Command != nil {
			tool.Command.ManifestDir = ""
		}
	}
	want, err := format.Source(fmt.Appendf(nil, generated, source(reflect.ValueOf(*set))))
	if err == nil && *update {
		err = os.WriteFile("manifest_gen.go", want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile("manifest_gen.go"); string(got) != string(want) {
		t.Error("manifest_gen.go is out of date; run go generate ./toolsets/champollion")
	}
}

// source writes the exported data in a value as a Go expression.
func source(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case toolsets.Template:
		names := toolsets.Args{}
		for _, ref := range value.Refs() {
			names[ref] = "{" + ref + "}"
		}
		text, err := value.Render(toolsets.Scope{Args: names})
		if err != nil {
			panic(err)
		}
		return fmt.Sprintf("text(%q)", text)
	case *regexp.Regexp:
		return fmt.Sprintf("pattern(%#q)", value)
	case json.RawMessage:
		return fmt.Sprintf("[]byte(%#q)", value)
	case *float64:
		return fmt.Sprintf("new(float64(%v))", *value)
	}
	var parts []string
	element := func(v reflect.Value) string {
		return strings.TrimPrefix(source(v), strings.Replace(v.Type().String(), "*", "&", 1))
	}
	switch v.Kind() {
	case reflect.Pointer:
		return "&" + source(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() && value.Kind() != reflect.Func && (value.Kind() != reflect.Map || value.Len() > 0) {
				parts = append(parts, field.Name+": "+source(value))
			}
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, element(item))
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			parts = append(parts, source(key)+": "+element(item))
		}
		slices.Sort(parts)
	default:
		return fmt.Sprintf("%#v", v.Interface())
	}
	if line := strings.Join(parts, ", "); len(line) < 200 && !strings.Contains(line, "\n") {
		return v.Type().String() + "{" + line + "}"
	}
	return v.Type().String() + "{\n" + strings.Join(parts, ",\n") + ",\n}"
}

// BenchmarkToolset measures what every start of toolq pays for this toolset.
func BenchmarkToolset(b *testing.B) {
	for b.Loop() {
		Toolset(nil)
	}
}
