package testkit

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

// Object is decoded JSON. Its readers take a dotted path, such as
// "jobs.0.status", and give a zero value for what is not there.
type Object map[string]any

// ToObject converts anything that marshals to a JSON object.
func ToObject(t testing.TB, value any) (o Object) {
	t.Helper()
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &o)
	}
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// Get returns the value at a path.
func (o Object) Get(path string) any {
	var value any = map[string]any(o)
	for key := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		if i, err := strconv.Atoi(key); err == nil && i < len(list) {
			value = list[i]
			continue
		}
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// Text returns a string.
func (o Object) Text(path string) string {
	s, _ := o.Get(path).(string)
	return s
}

// Int returns a number.
func (o Object) Int(path string) int {
	f, _ := o.Get(path).(float64)
	return int(f)
}

// Texts returns a list of strings.
func (o Object) Texts(path string) []string { return listAt[string](o, path) }

// Objects returns a list of objects.
func (o Object) Objects(path string) (objects []Object) {
	for _, item := range listAt[map[string]any](o, path) {
		objects = append(objects, item)
	}
	return objects
}

func listAt[T any](o Object, path string) (items []T) {
	list, _ := o.Get(path).([]any)
	for _, item := range list {
		typed, _ := item.(T)
		items = append(items, typed)
	}
	return items
}

func (o Object) String() string { return encode(map[string]any(o)) }

func encode(value any) string {
	data, _ := json.Marshal(value) // tests pass plain data
	return string(data)
}

// Expect fails the test unless each path, followed by its value, holds. Values
// are compared as JSON, except that a [Containing] matches part of a string.
func (o Object) Expect(t testing.TB, pathsAndValues ...any) Object {
	t.Helper()
	for i := 0; i < len(pathsAndValues); i += 2 {
		path, want := pathsAndValues[i].(string), pathsAndValues[i+1]
		part, partial := want.(Containing)
		if partial && !strings.Contains(o.Text(path), string(part)) || !partial && encode(o.Get(path)) != encode(want) {
			t.Fatalf("%s is %.500s, want %s\nin %.3000s", path, encode(o.Get(path)), encode(want), o)
		}
	}
	return o
}

// Containing is a part of a string; see [Object.Expect].
type Containing string
