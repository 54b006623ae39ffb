package champollion

import (
	"fmt"
	"slices"
	"strings"
)

// A commandLine is the shape of what a script takes, or of what a tool gives it.
type commandLine struct {
	positionals int
	// required are the flags that every call has, and flags all that one can have.
	required, flags []string
}

// parseUsage reads the --help of a script that uses argparse.
func parseUsage(help string) (line commandLine, ok bool) {
	_, usage, _ := strings.Cut(help, "usage: ")
	if _, usage, ok = strings.Cut(usage, "[-h]"); !ok {
		return line, false
	}
	usage, _, _ = strings.Cut(usage, "\n\n")

	var depth int // of the brackets around what is optional
	var isValue bool
	for word := range strings.FieldsSeq(usage) {
		depth += strings.Count(word, "[") + strings.Count(word, "(")
		name := strings.Trim(word, "[]()")
		isFlag := strings.HasPrefix(name, "--")
		if isFlag {
			line.flags = append(line.flags, name)
		}
		switch {
		case depth > 0:
		case isFlag:
			line.required = append(line.required, name)
		case !isValue:
			line.positionals++
		}
		isValue = isFlag && depth == 0
		depth -= strings.Count(word, "]") + strings.Count(word, ")")
	}
	return line, true
}

// commandLine returns the shape of the stage's command in the manifest. A flag
// that is on by default counts as required.
func (s stage) commandLine() (line commandLine) {
	for _, arg := range s.Command.Argv[2:] {
		flag, always := literal(arg), true
		if arg.If != nil {
			flag, always = literal(arg.Then[0]), s.Input.Properties[arg.If.Ref].Default != nil
		}
		switch {
		case flag == "" && len(line.flags) == 0:
			line.positionals++
		case flag != "" && always:
			line.required = append(line.required, flag)
			fallthrough
		case flag != "":
			line.flags = append(line.flags, flag)
		}
	}
	return line
}

// compare says how a script differs from what a tool gives it. Faults break
// even the plainest call; the unknown flags break only calls that use them.
func compare(given, taken commandLine) (faults, unknown []string) {
	if given.positionals != taken.positionals {
		faults = append(faults, fmt.Sprintf("takes %d positional arguments, not %d", taken.positionals, given.positionals))
	}
	for _, flag := range taken.required {
		if !slices.Contains(given.required, flag) {
			faults = append(faults, "requires "+flag)
		}
	}
	for _, flag := range given.flags {
		switch {
		case slices.Contains(taken.flags, flag):
		case slices.Contains(given.required, flag):
			faults = append(faults, "has no "+flag)
		default:
			unknown = append(unknown, flag)
		}
	}
	return faults, unknown
}
