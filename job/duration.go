package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a length of time as toolq's files give it: what
// time.ParseDuration takes, in any letter case, or a number of days such as
// 30d. It refuses a negative one.
func ParseDuration(s string) (time.Duration, error) {
	const day, maxDays = 24 * time.Hour, 100_000
	compact := strings.ToLower(strings.ReplaceAll(s, " ", ""))
	if number, ok := strings.CutSuffix(compact, "d"); ok {
		if days, err := strconv.ParseFloat(number, 64); err == nil && days >= 0 && days <= maxDays {
			return time.Duration(days * float64(day)), nil
		}
	} else if d, err := time.ParseDuration(compact); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a length of time such as 90s, 15m, 2h or 7d", s)
}
