package demo_test

import (
	"fmt"

	"toolq/toolsets/badminton/demo"
)

func ExampleRun() {
	for _, name := range demo.Names() {
		result, err := demo.Run(name)
		if err != nil {
			panic(err)
		}
		report, s := result.Report, result.Trace.Summary
		fmt.Printf("%s: %d of %d rallies\n", report.Status, report.RalliesCovered, report.RalliesTotal)
		fmt.Printf("  %d calls, %d decisions, %d branching, %d approvals\n", s.ToolCalls, s.Decisions, s.Branching, s.Approvals)
		for _, record := range result.Trace.Records {
			if d := record.Decision; d != nil {
				fmt.Println(" ", d.Node, d.Chose, d.Alternatives, d.Evidence.(map[string]any)["anchor_key"])
			}
		}
	}
	// Output:
	// identity_resolved: 3 of 3 rallies
	//   4 calls, 2 decisions, 2 branching, 0 approvals
	//   SEPARABILITY_GATE proceed [warn_weak] <nil>
	//   COVERAGE_GATE accept_plan [exclude_anchor_and_retry request_human_pick] [0 40 21]
	// needs_pick: 2 of 3 rallies
	//   6 calls, 4 decisions, 4 branching, 1 approvals
	//   SEPARABILITY_GATE proceed [warn_weak] <nil>
	//   COVERAGE_GATE exclude_anchor_and_retry [accept_plan request_human_pick] [0 40 21]
	//   COVERAGE_GATE exclude_anchor_and_retry [accept_plan request_human_pick] [190 230 21]
	//   IDENTITY_EXHAUSTED request_human_pick [publish_best_effort withhold_silently] <nil>
}
