package champollion

import (
	"iter"
	"slices"
	"strings"

	"toolq/job"
	"toolq/toolsets"
)

// keySkipped is the field of a result that lists the subjects that were left out.
const keySkipped = "skipped_subjects"

// noteSkippedSubjects adds to a result the subjects of all lines such as
//
//	Run summary: side L, step generate_crops: 2 skipped subject(s): sub-02, sub-01; causes: …
func noteSkippedSubjects(out *job.Outcome, output iter.Seq[string]) {
	result, err := toolsets.ParseArgs(out.Result)
	if out.Error != nil || err != nil {
		return
	}
	var subjects []string
	for line := range output {
		_, list, _ := strings.Cut(line, " skipped subject(s): ")
		list, _, _ = strings.Cut(list, ";")
		subjects = append(subjects, strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	if slices.Sort(subjects); len(subjects) > 0 {
		result[keySkipped] = slices.Compact(subjects)
		out.Result, _ = job.Marshal(result) // it is JSON and strings
	}
}

// noteIdlePurge flags a purge that claims success for a subject that it never found.
func noteIdlePurge(out *job.Outcome, output iter.Seq[string]) {
	var claimed bool
	for line := range output {
		if strings.Contains(line, "Delete ") || strings.Contains(line, "Filter row") {
			return
		}
		claimed = claimed || strings.Contains(line, "all data for subject")
	}
	if claimed && out.Error == nil {
		out.Warnings = append(out.Warnings, "Nothing was removed: the script found no data for this subject. Check subject, derivatives and masks.")
	}
}
