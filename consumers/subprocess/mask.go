package subprocess

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"toolq/job"
	"toolq/toolsets"
)

var masked = []byte("***")

// A masker hides secrets in text. It guards against accidents, such as a
// debug print; a program that wants to leak a secret can always encode it.
type masker struct {
	// forms are the spellings to hide, longest first.
	forms   [][]byte
	longest int
}

func newMasker(secrets []string) *masker {
	// Output is masked line by line, so each line of a long secret is one too,
	// unless it is as common as a closing brace.
	const shortestLine = 4

	var forms []string
	for _, secret := range secrets {
		quoted, _ := json.Marshal(secret) // strings always marshal
		forms = append(forms, secret, strings.TrimSpace(secret), string(quoted[1:len(quoted)-1]), url.QueryEscape(secret))
		for _, line := range strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' }) {
			if line = strings.TrimSpace(string(clean([]byte(line)))); len(line) >= shortestLine {
				forms = append(forms, line)
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	m := &masker{}
	for _, form := range slices.Compact(forms) {
		if form != "" {
			m.forms, m.longest = append(m.forms, []byte(form)), max(m.longest, len(form))
		}
	}
	return m
}

func (m *masker) mask(text []byte) []byte {
	for _, form := range m.forms {
		if bytes.Contains(text, form) {
			text = bytes.ReplaceAll(text, form, masked)
		}
	}
	return text
}

// maskStart masks text that was cut short, and may end within a secret.
func (m *masker) maskStart(text []byte) []byte {
	for start := max(0, len(text)-m.longest); start < len(text); start++ {
		if slices.ContainsFunc(m.forms, func(form []byte) bool { return bytes.HasPrefix(form, text[start:]) }) {
			return m.maskStart(text[:start]) // that cut may have split another
		}
	}
	return m.mask(text)
}

func (m *masker) maskString(s string) string { return string(m.mask([]byte(s))) }

func (m *masker) maskError(e *job.Error) *job.Error {
	e.Message, e.Hint = m.maskString(e.Message), m.maskString(e.Hint)
	return e
}

// maskJSON masks valid JSON value by value, so that no escape hides a secret
// and no mask breaks the syntax.
func (m *masker) maskJSON(data []byte) (json.RawMessage, error) {
	if len(m.forms) == 0 {
		return job.Marshal(json.RawMessage(data))
	}
	value, err := toolsets.ParseValue(data)
	if err != nil {
		return nil, err
	}
	return job.Marshal(m.maskValue(value))
}

func (m *masker) maskValue(value any) any {
	switch value := value.(type) {
	case string:
		return m.maskString(value)
	case json.Number:
		if hidden := m.maskString(string(value)); hidden != string(value) {
			return hidden
		}
	case []any:
		for i, item := range value {
			value[i] = m.maskValue(item)
		}
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, item := range value {
			out[m.maskString(key)] = m.maskValue(item)
		}
		return out
	}
	return value
}
