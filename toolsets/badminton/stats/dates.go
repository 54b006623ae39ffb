package stats

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A calendar learns how one file writes its dates. 06/09/2026 can be read in
// two ways, and only the file's other dates can tell which is meant.
type calendar struct {
	// dayFirst and monthFirst give each date as YYYY-MM-DD, or as "" if it cannot be read that way.
	dayFirst, monthFirst map[string]string
	// notDayFirst and notMonthFirst each show a date that rules its order out,
	// and doubt one that the orders read differently.
	notDayFirst, notMonthFirst, doubt string
}

func (c *calendar) add(text string, line int) error {
	if _, seen := c.dayFirst[text]; seen || text == "" {
		return nil
	}
	if c.dayFirst == nil {
		c.dayFirst, c.monthFirst = map[string]string{}, map[string]string{}
	}
	dayFirst, monthFirst := readDate(text)
	c.dayFirst[text], c.monthFirst[text] = dayFirst, monthFirst
	shown := fmt.Sprintf("%q on line %d", text, line)
	switch {
	case dayFirst == "" && monthFirst == "":
		return fmt.Errorf("%q is not a date; write it as YYYY-MM-DD", text)
	case dayFirst == "":
		c.notDayFirst = shown
	case monthFirst == "":
		c.notMonthFirst = shown
	case dayFirst != monthFirst:
		c.doubt = shown
	}
	return nil
}

// settle returns each date that was added as YYYY-MM-DD.
func (c *calendar) settle() (map[string]string, error) {
	switch {
	case c.notDayFirst != "" && c.notMonthFirst != "":
		return nil, fmt.Errorf("%s starts with the month, but %s with the day; write dates as YYYY-MM-DD", c.notDayFirst, c.notMonthFirst)
	case c.notDayFirst != "":
		return c.monthFirst, nil
	case c.notMonthFirst == "" && c.doubt != "":
		return nil, fmt.Errorf("%s could start with the day or the month; write dates as YYYY-MM-DD", c.doubt)
	}
	return c.dayFirst, nil
}

// readDate gives the same date twice unless the text leaves the order open.
func readDate(text string) (dayFirst, monthFirst string) {
	text = withoutTime(text)
	parse := func(layouts ...string) string {
		for _, layout := range layouts {
			if t, err := time.Parse(layout, text); err == nil {
				return t.Format(time.DateOnly)
			}
		}
		return ""
	}
	date := parse("2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2006年1月2日", "2.1.2006", "2.1.06",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006")
	// A spreadsheet that has lost a date's format shows its days since the end of 1899.
	if days, err := strconv.ParseFloat(text, 64); err == nil && days >= 30000 && days < 80000 {
		date = time.Date(1899, time.December, 30+int(days), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	if date != "" {
		return date, date
	}
	return parse("2/1/2006", "2/1/06", "2-1-2006"), parse("1/2/2006", "1/2/06", "1-2-2006")
}

// withoutTime cuts a time of day off a date in lower case.
func withoutTime(text string) string {
	untilMinutes, _, found := strings.Cut(text, ":")
	if !found {
		return text
	}
	return strings.TrimRight(strings.TrimRight(untilMinutes, "0123456789"), "t ,")
}
