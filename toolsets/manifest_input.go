package toolsets

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"toolq/job"
)

var (
	inputName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
	types     = []string{"string", "integer", "number", "boolean", "array", "object", FormatPath}
	// keywords is the part of JSON Schema that clients take reliably, and in
	// which every path can be found.
	keywords = []string{
		"type", "title", "description", "default", "examples", "deprecated", "enum", "const", "format", "pattern",
		"minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"items", "minItems", "maxItems", "uniqueItems",
		"properties", "required", "additionalProperties", "minProperties", "maxProperties",
		"file",
	}
)

// readInput reads the properties of an object and the list of required ones.
func readInput(properties, required node) *jsonschema.Schema {
	var fields []Field
	for _, entry := range properties.entries() {
		switch {
		case !inputName.MatchString(entry.key) || len(entry.key) > 64:
			entry.failf("an input's name is up to 64 letters, digits, '_' and '-', and starts with a letter")
		case entry.key == ArgIdempotencyKey || entry.key == ArgPriority:
			entry.failf("every queued tool already has this input; choose another name")
		}
		fields = append(fields, Field{Name: entry.key, Schema: readSchema(entry)})
	}
	schema := Object(fields...)
	for _, item := range required.list() {
		switch name := item.text(); {
		case schema.Properties[name] == nil:
			item.failf("%q is not an input%s", name, Suggest(name, Fields(schema)))
		case !slices.Contains(schema.Required, name):
			schema.Required = append(schema.Required, name)
		}
	}
	return schema
}

// readSchema reads the schema of one value. A type's name alone is short for
// {type: name}, and the type path for {type: string, format: path}.
func readSchema(n node) *jsonschema.Schema {
	s := &jsonschema.Schema{}
	if !n.is(yaml.MappingNode) {
		n.requiredText()
		readKeyword(s, "type", n)
		return completeSchema(s)
	}
	before := len(*n.problems)
	var defaultValue node
	for _, entry := range n.entries() {
		i := slices.IndexFunc(keywords, func(k string) bool { return strings.EqualFold(k, entry.key) })
		if i < 0 && n.key == "properties" {
			n.failf("list the inputs directly under `input`, without `type: object` and `properties`")
			break
		} else if i < 0 {
			entry.failf("unknown or unsupported schema keyword%s", Suggest(entry.key, keywords))
			continue
		}
		if keywords[i] == "default" {
			defaultValue = entry
		}
		readKeyword(s, keywords[i], entry)
	}
	completeSchema(s)
	if s.Format == FormatPath && s.Type != "string" {
		n.failf("format: path is for a string; for a list, put it under items")
	} else if s.Format != FormatPath && fileRole(s) != "" {
		n.failf("file is for a path, and goes with no other format")
	}
	if len(*n.problems) == before && defaultValue.given() {
		c := newChecker(Object(Field{Name: "the default", Schema: s}))
		if _, problems := c.check(nil); len(problems) > 0 {
			defaultValue.failf("%s", problems[0])
		}
	}
	return s
}

func readKeyword(s *jsonschema.Schema, keyword string, n node) {
	switch keyword {
	case "type":
		if s.Type = n.oneOf(types...); s.Type == FormatPath {
			s.Type, s.Format = "string", FormatPath
		}
	case "format":
		s.Format = strings.ToLower(n.text())
		if s.Format != FormatPath && Suggest(s.Format, []string{FormatPath}) != "" && s.Format != "date" {
			n.failf("unknown format (did you mean %q?)", FormatPath)
		}
	case "file":
		n.requiredText()
		File(job.FileRole(n.oneOf(string(job.FileInput), string(job.FileOutput), string(job.FileOutputFolder), string(job.FileBoth))), s)
	case "pattern":
		if re := n.pattern(); re != nil {
			s.Pattern = re.String()
		}
	case "items":
		s.Items = readSchema(n)
	case "properties":
		s.Properties = map[string]*jsonschema.Schema{}
		for _, entry := range n.entries() {
			s.Properties[entry.key] = readSchema(entry)
			s.PropertyOrder = append(s.PropertyOrder, entry.key)
		}
	case "additionalProperties":
		if !n.given() || n.value.Tag != "!!bool" {
			s.AdditionalProperties = readSchema(n)
		} else if !n.boolOr(true) {
			s.AdditionalProperties = Object().AdditionalProperties
		}
	default:
		if !n.given() {
			return
		}
		// The schema library knows which type each other keyword has.
		data, err := json.Marshal(map[string]any{keyword: n.jsonValue(node.scalar)})
		if err == nil {
			err = json.Unmarshal(data, s)
		}
		switch {
		case err != nil && keyword == "required":
			n.failf("list the required inputs beside `input`, as in `required: [source]`")
		case err != nil:
			n.failf("is not a valid value for %s", keyword)
		case keyword == "enum" && len(s.Enum) == 0:
			n.failf("list at least one value")
		}
	}
}

// completeSchema adds what goes without saying to an author but not to a client.
func completeSchema(s *jsonschema.Schema) *jsonschema.Schema {
	allText := len(s.Enum) > 0 && !slices.ContainsFunc(s.Enum, func(v any) bool { _, ok := v.(string); return !ok })
	if s.Type == "" && (allText || s.Format != "" || s.Pattern != "") {
		s.Type = "string"
	}
	if s.Type == "array" && s.Items == nil {
		s.Items = &jsonschema.Schema{Type: "string"}
	}
	return s
}
