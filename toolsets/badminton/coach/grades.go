package coach

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"toolq/toolsets/badminton/coach/internal/agent"
)

var (
	// gradeWords are grades by themselves.
	gradeWords = []string{"beginner", "novice", "intermediate", "advanced", "expert", "elite", "professional", "pro"}
	// gradeLeads make a grade of the number or letter that follows, with only gradeLinks between.
	gradeLeads = []string{"level", "levels", "lv", "lvl", "l", "grade", "graded", "rating", "rate", "rated", "rank", "ranked", "tier", "band"}
	gradeLinks = []string{
		"is", "was", "of", "at", "as", "a", "an", "you", "be", "would", "looks", "like", "about", "around", "roughly", "approximately",
		"probably", "likely", "near", "between", "solid", ":", "=", "-", "–", "~", "#", "*", "(", `"`,
	}
	// countNouns show that the number before them counts something, as in "a level 3 times".
	countNouns = []string{"%", "percent", "of", "times", "time", "jobs", "job", "reports", "analyses", "rallies", "videos"}
)

// checkGrades refuses an answer that states a grade of skill other than the given levels.
func checkGrades(answer string, levels ...string) error {
	given := wordsOf(strings.Join(levels, " "))
	for _, grade := range wordsOf(answer).grades() {
		if !slices.Contains(given, grade) {
			return fmt.Errorf("it states the skill level %q, which no tool returned", grade.Text)
		}
	}
	return nil
}

// words are a text as the rules and the guards read it.
type words []agent.Term

func wordsOf(text string) words { return agent.Terms(text) }

// mention reports whether some word begins with one of the stems.
func (w words) mention(stems ...string) bool {
	return slices.ContainsFunc(w, func(t agent.Term) bool {
		return slices.ContainsFunc(stems, func(stem string) bool { return strings.HasPrefix(t.Text, stem) })
	})
}

// is reports whether there is a word i, and it is one of the given ones.
func (w words) is(i int, among ...string) bool {
	return i < len(w) && slices.Contains(among, w[i].Text)
}

func (w words) grades() (grades words) {
	for i, term := range w {
		switch {
		case w.is(i, gradeWords...):
			grades = append(grades, term)
		case w.isGrade(i) && w.is(i+1, "-") && w.is(i+2, "level", "grade"), // "a 4-level player"
			w.isGrade(i) && w.is(i+1, "level") && w.is(i+2, "player"):
			grades = append(grades, term)
		case w.is(i, "grade", "level") && w.is(i+1, "a") && (i+2 == len(w) || w.is(i+2, ".", ",", "!", "player")):
			grades = append(grades, w[i+1])
		case w.is(i, gradeLeads...):
			grades = append(grades, w.gradesFrom(i+1)...)
		}
	}
	return grades
}

// gradesFrom returns the grade, or both ends of the band, that a lead before word i introduces.
func (w words) gradesFrom(i int) words {
	for w.is(i, gradeLinks...) {
		i++
	}
	switch {
	case !w.isGrade(i):
		return nil
	case w.is(i+1, "-", "–", "to", "or", "and") && w.isGrade(i+2):
		return words{w[i], w[i+2]}
	}
	return words{w[i]}
}

// isGrade reports whether word i could be a step on a scale.
func (w words) isGrade(i int) bool {
	const highest = 20

	if i >= len(w) || w.is(i+1, countNouns...) {
		return false
	}
	value, _ := strconv.ParseFloat(w[i].Text, 64) // digits of another script may be any number
	return w[i].Number && value <= highest || w.is(i, "b", "c", "d", "e", "f")
}
