package rule_test

import (
	"fmt"
	"strings"
	"testing"

	"toolq/toolsets/clincalc/rule"
)

// demo is a made-up score with one input of each kind.
func demo() *rule.Calculator {
	return &rule.Calculator{
		Name: "demo", Title: "Demo", Unit: "points",
		Inputs: []rule.Input{
			rule.Integer("age", "Age").In("years").Between(18, 120).Scored(rule.Points(0).From(65, 1).Above(80, 2)),
			rule.Flag("fever", "Fever").Worth(1),
			rule.Choice("pain", "Pain", "none", "severe").Worth(0, 3).Default("none"),
			rule.Answers(2, 3, "Two answers"),
		},
		Rule: func(s *rule.Sheet) any {
			score := s.Itemise()
			s.Classify("band", score, rule.UpTo(3, "low", "Low risk."), rule.Otherwise("high", "High risk."))
			return score
		},
	}
}

func ExampleCalculator_RunJSON() {
	result, err := demo().RunJSON([]byte(`{"age": 80.0, "fever": true, "pain": null, "responses": [2, 0]}`))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(result.Interpretation)
	fmt.Println(result.Working)
	// Output:
	// Demo: 4 points. High risk.
	// map[age:1 answers:[2 0] band:high fever:1 pain:0]
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	crowd := make([]string, 25)
	for i := range crowd {
		crowd[i] = fmt.Sprintf(`"k%d": 1`, i)
	}
	for input, want := range map[string]string{
		``:                                   "age: missing (an integer from 18 to 120, in years); fever: missing (true or false)",
		`{"age": 64.5}`:                      "in years, not 64.5",
		`{"age": "64"}`:                      `not "64"`,
		`{"age": 1e999}`:                     "not 1e999",
		`{"fever": 1}`:                       "fever: must be true or false, not 1",
		`{"pain": "Severe"}`:                 `one of none, severe, not "Severe" (did you mean "severe"?)`,
		`{"responses": [1]}`:                 "a list of 2 items, each an integer from 0 to 3, but it has 1",
		`{"responses": [4, null]}`:           "item 1 is 4 and item 2 is null",
		`{"feevr": true}`:                    `"feevr": unknown (did you mean "fever"?)`,
		`{"age": 30, "x": {}, "age": 90}`:    `"age" is given twice`,
		`{"x": {"age": 1}, "age": ":"}`:      `"x": unknown`,
		`[1]`:                                "must be a JSON object",
		"{" + strings.Join(crowd, ",") + "}": "and 5 more: unknown",
	} {
		if _, err := demo().RunJSON([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestRound(t *testing.T) {
	t.Parallel()
	for x, want := range map[float64]string{1.005: "1.01", -1.005: "-1.01", 1.00499: "1", 0.125: "0.13", -0.001: "0", 12345678.9: "12345678.9"} {
		if got := rule.Format(rule.Round(x, 2)); got != want {
			t.Errorf("Round(%v, 2) = %s, want %s", x, got, want)
		}
	}
}
