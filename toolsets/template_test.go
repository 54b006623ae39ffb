package toolsets_test

import (
	"strings"
	"testing"

	"toolq/toolsets"
)

// Whatever the template, a value goes in once for each placeholder, as it is.
func FuzzTemplate(f *testing.F) {
	for _, text := range []string{"--size={n}", "{{n}} ${n} {print $1} {}", "{a}{b}{{{a}}}", "{job.id}/{steps.x.0}"} {
		f.Add(text, "{n}")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		const mark = "\x00value\x00"
		template := toolsets.ParseTemplate(text)
		render := func(value string) (string, error) {
			args := toolsets.Args{}
			for _, ref := range template.Refs() {
				args[ref] = value
			}
			return template.Render(toolsets.Scope{Args: args})
		}
		marked, err := render(mark)
		if err != nil || strings.Contains(text, "\x00") { // dotted names have no value here
			return
		}
		if n := strings.Count(marked, mark); n != len(template.Refs()) {
			t.Errorf("%q has %d placeholders, and took %d values", text, len(template.Refs()), n)
		}
		if got, err := render(value); err != nil || got != strings.ReplaceAll(marked, mark, value) {
			t.Errorf("%q with %q gives %q: %v", text, value, got, err)
		}
		if !strings.Contains(text, "{") && marked != text {
			t.Errorf("plain text %q became %q", text, marked)
		}
	})
}
