package rule

import (
	"fmt"
	"strings"
)

// Sheet is one use of a calculator: the inputs to read, and room for the
// working, the interpretation and warnings.
//
// Naming an input that the calculator does not declare is a bug in its
// definition, and panics.
type Sheet struct {
	calc      *Calculator
	values    []value
	faults    []fault
	working   map[string]any
	warnings  []string
	sentences []string
}

func newSheet(c *Calculator) *Sheet {
	return &Sheet{calc: c, values: make([]value, len(c.Inputs)), working: map[string]any{}}
}

func (s *Sheet) find(name string) int {
	for i := range s.calc.Inputs {
		if s.calc.Inputs[i].Name == name {
			return i
		}
	}
	return -1
}

func (s *Sheet) lookup(name string) (*Input, *value) {
	i := s.find(name)
	if i < 0 {
		panic(fmt.Sprintf("rule: %s has no input %q", s.calc.Name, name))
	}
	return &s.calc.Inputs[i], &s.values[i]
}

// Given reports whether an input has a value, be it a bad one.
func (s *Sheet) Given(name string) bool {
	_, v := s.lookup(name)
	return v.given
}

// Is reports whether a flag is true.
func (s *Sheet) Is(name string) bool { return s.Number(name) == 1 }

// Number returns a number as it was given, or NaN if it is absent. A flag is
// 1 or 0, and a choice is its position, counting from 0.
func (s *Sheet) Number(name string) float64 {
	_, v := s.lookup(name)
	return v.number
}

// NumberOr is [Sheet.Number] with a stand-in for an absent value.
func (s *Sheet) NumberOr(name string, absent float64) float64 {
	if !s.Given(name) {
		return absent
	}
	return s.Number(name)
}

// Choice returns a choice, or "" if it is absent.
func (s *Sheet) Choice(name string) string {
	_, v := s.lookup(name)
	return v.choice
}

// Pick returns the one of items that stands where the named choice does.
func Pick[T any](s *Sheet, name string, items ...T) T { return items[int(s.Number(name))] }

// Answers returns the scores of a questionnaire, or nil if they are bad.
func (s *Sheet) Answers() []float64 {
	_, v := s.lookup("responses")
	return v.answers
}

// Help returns the description of an input.
func (s *Sheet) Help(name string) string {
	in, _ := s.lookup(name)
	return in.Help
}

// Describe returns a number with its unit, for a message.
func (s *Sheet) Describe(name string) string {
	return strings.TrimSpace(Format(s.Number(name)) + " " + s.unitOf(name))
}

// Show adds a step to the working.
func (s *Sheet) Show(key string, value any) { s.working[key] = value }

// ShowRounded adds a rounded number to the working, and returns it.
func (s *Sheet) ShowRounded(key string, x float64, decimals int) float64 {
	x = Round(x, decimals)
	s.Show(key, x)
	return x
}

// Say adds a sentence to the interpretation.
func (s *Sheet) Say(sentence string) { s.sentences = append(s.sentences, sentence) }

// Sayf is [Sheet.Say] with a format.
func (s *Sheet) Sayf(format string, args ...any) { s.Say(fmt.Sprintf(format, args...)) }

// Warnf notes a reason to doubt the result.
func (s *Sheet) Warnf(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *Sheet) interpretation(result any) string {
	var parts []string
	for _, warning := range s.warnings {
		parts = append(parts, "Warning: "+warning)
	}
	headline := s.calc.Title + ": " + Format(result)
	switch _, isNumber := result.(float64); {
	case s.calc.Unit == "%":
		headline += "%"
	case s.calc.Unit != "" && isNumber:
		headline += " " + s.calc.Unit
	}
	parts = append(append(parts, headline+"."), s.sentences...)
	if disclaimer := s.calc.Licence.Disclaimer; disclaimer != "" {
		parts = append(parts, disclaimer)
	}
	return strings.Join(parts, " ")
}
