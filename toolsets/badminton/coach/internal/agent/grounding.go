package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Term is a word, a number or a mark of punctuation.
type Term struct {
	// Text is in lower case. A number has one form, however it was written:
	// "1,200.0" and "twelve hundred" are both "1200".
	Text   string
	Number bool
}

var termPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d{1,3}(?:,\d{3})+\b(?:\.\d+)?|\d+(?:\.\d+)?|\B\.\d+|\p{N}+|\p{L}+|\S`)
})

// Terms splits English text, and reads its numbers.
func Terms(text string) []Term {
	words := termPattern().FindAllString(strings.ToLower(norm.NFKC.String(text)), -1)
	var terms []Term
	for len(words) > 0 {
		value, n := readNumber(words)
		// Digits of another script are a number too, although one that only they can ground.
		term := Term{Text: words[0], Number: strings.ContainsFunc(words[0], unicode.IsNumber)}
		if n > 0 {
			term = Term{Text: strconv.FormatFloat(value, 'g', 12, 64), Number: true}
		}
		terms, words = append(terms, term), words[max(1, n):]
	}
	return terms
}

// strayNumbers returns the numbers of an answer that none of the sources has.
func strayNumbers(answer string, sources []string) (stray []string) {
	known := map[Term]bool{}
	for _, source := range sources {
		for _, term := range Terms(source) {
			known[term] = true
		}
	}
	for _, term := range Terms(answer) {
		if term.Number && !known[term] && !slices.Contains(stray, term.Text) {
			stray = append(stray, term.Text)
		}
	}
	return stray
}

// texts returns the keys and values of JSON one by one, so that [1,200] is two numbers and an escape is none.
func texts(data json.RawMessage) (all []string) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	for token, err := dec.Token(); err == nil; token, err = dec.Token() {
		all = append(all, fmt.Sprint(token))
	}
	return all
}
