// Package e2e tests toolq as its users meet it: real processes, a real broker
// and store, and MCP clients that we did not write.
package e2e

import (
	"testing"

	"toolq/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type (
	args       = testkit.Args
	containing = testkit.Containing
)

// lab has the tools that most tests need. A gate is a file: a job notes its
// start in NAME.starts and then waits until the test creates NAME, so that no
// test has to guess how long anything takes.
const lab = `
toolset: lab
x-gate: &gate
  description: Note the start, wait for a file, and report.
  input: {name: path, code: {type: integer, default: 0}}
  command:
    - sh
    - -c
    - |
      echo $$ >>"$1.starts"
      echo "step 1 of 2"
      until [ -e "$1" ]; do sleep 0.02; done
      echo "step 2 of 2"
      exit "$2"
    - gate
    - "{name}"
    - "{code}"
  progress: 'step (?P<done>\d+) of (?P<total>\d+)'
tools:
  gate: *gate
  gate_wait: {<<: *gate, mode: wait}
  gate_again: {<<: *gate, attempts: 3, backoff: 10ms}
  echo:
    description: Print some words.
    mode: wait
    input: {words: array}
    command: [printf, '%s\n', "{words}"]
  sh:
    description: Run a script file.
    mode: wait
    input: {script: path}
    command: [sh, "{script}"]
  guarded:
    description: Ask before making a file.
    mode: wait
    input: {file: path}
    confirm: Make {file}?
    command: [touch, "{file}"]
`
