package agent

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func numbersOf(text string) string { return strings.Join(strayNumbers(text, nil), " ") }

func TestNumbersAreReadHoweverTheyAreWritten(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"1,117 jobs, 55.30% and .5":                                              "1117 55.3 0.5",
		"It was 12. Then 3,4 and 1,2345.":                                        "12 3 4 1 2345",
		"2026-09-06, the 3rd, under_45":                                          "2026 9 6 3 45",
		"Forty-two, ninety nine, twenty, one":                                    "42 99 20 1",
		"a dozen, two hundred and six":                                           "12 206",
		"1.5 million, thousands, 7 hundred":                                      "1500000 1000 700",
		"fifty-five point three, one point":                                      "55.3 1",
		"twice, half, a quarter, tripled":                                        "2 0.5 0.25 3",
		"two-thirds, a third of, one fifth":                                      "0.666666666667 0.333333333333 0.2",
		"４２ and ٤٢":                                                              "42 ٤٢",
		"the third rally of a doubles match, a second, someone, often, NaN, inf": "",
	} {
		if got := numbersOf(text); got != want {
			t.Errorf("%q has the numbers %q, want %q", text, got, want)
		}
	}
}

func TestJSONGroundsOnlyWhatItHolds(t *testing.T) {
	t.Parallel()
	sources := texts([]byte(`{"pair":[1,200],"text":"a \u003c b\n7","at_least_five_minutes":55.3}`))
	if got, want := strayNumbers("1, 200, 7, five, 55.3; 1200, 3, 55", sources), []string{"1200", "3", "55"}; !slices.Equal(got, want) {
		t.Errorf("the stray numbers are %q, want %q", got, want)
	}
}

func spell(n int) string {
	for _, unit := range []struct {
		size int
		name string
	}{{1000, " thousand"}, {100, " hundred"}} {
		if n%unit.size == 0 && n > 0 {
			return spell(n/unit.size) + unit.name
		} else if n > unit.size {
			return spell(n/unit.size) + unit.name + " and " + spell(n%unit.size)
		}
	}
	if n < 20 {
		return belowTwenty[n]
	}
	return strings.TrimSuffix(tens[n/10-2]+"-"+belowTwenty[n%10], "-zero")
}

func TestASpelledNumberIsItsDigits(t *testing.T) {
	t.Parallel()
	for n := 0; n < 1_000_000; n += 1 + n/50 {
		if got := numbersOf(fmt.Sprintf("In %s jobs.", spell(n))); got != strconv.Itoa(n) {
			t.Fatalf("%q is read as %q", spell(n), got)
		}
	}
}

func TestNoDigitGoesUnnoticed(t *testing.T) {
	t.Parallel()
	piece := rapid.SampledFrom([]string{"a", "and", "point", "one", "twenty", "hundred", "third", "of", "-", ".", ",", " ", " ", "7", "000", "e", "é", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		if strings.ContainsAny(text, "07") && numbersOf(text) == "" {
			t.Fatalf("%q seems to have no number", text)
		}
		if stray := strayNumbers(text, []string{text}); len(stray) > 0 {
			t.Fatalf("%q does not ground its own %q", text, stray)
		}
	})
}
