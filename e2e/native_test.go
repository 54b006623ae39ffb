package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"toolq/internal/testkit"
)

// alone gives a site a toolq with nothing beside it.
func alone(t *testing.T, s *testkit.Site) *testkit.Site {
	program, err := os.ReadFile(s.Plain().Binary)
	if err != nil {
		t.Fatal(err)
	}
	s.Binary = s.Write(filepath.Join(t.TempDir(), "toolq"), string(program))
	return s
}

var checkTemplate = func() []string {
	dir, _ := filepath.Abs("../toolsets/maskqc/bundle/shipped")
	return []string{"call", "check_mask", "task=hippocampus", "image=" + filepath.Join(dir, "template_scan.nii.gz"), "mask=" + filepath.Join(dir, "template_label.nii.gz")}
}()

func TestAMissingOrBrokenNativeWorkerSaysWhatToInstall(t *testing.T) {
	t.Parallel()
	s := alone(t, testkit.New(t))
	s.JSON(checkTemplate...).Expect(t, "error_code", "cannot_start", "error", containing("toolq-gpu is not installed"), "hint", containing("make build"))

	s.Write(s.Beside("toolq-gpu"), "#!/bin/sh\necho 'libonnxruntime.so.1: cannot open' >&2; exit 127\n")
	s.JSON(checkTemplate...).Expect(t, "error_code", "cannot_start", "error", containing("libonnxruntime.so.1"))
	if report := s.Run("doctor").Stdout; !strings.Contains(report, "toolq-gpu cannot start") || !strings.Contains(report, "toolq-vision is not installed") {
		t.Errorf("doctor says:\n%s", report)
	}
}

func TestANativeWorkerIsStartedAgainAndEndsWithItsDaemon(t *testing.T) {
	t.Parallel()
	s := testkit.New(t).Native("toolq-gpu").Configure("idle_exit: 2s")
	keepsDaemon := s.Stdio(testkit.ClientConfig{})
	keepsDaemon.Call("list_jobs", nil)
	check := func() (pid int) {
		s.JSON(checkTemplate...).Expect(t, "status", "succeeded")
		for _, w := range s.JSON("workers").Objects("workers") {
			if w.Get("pools.gpu") != nil {
				return w.Int("pid")
			}
		}
		t.Fatal("no worker serves the pool")
		return 0
	}
	if workers := s.JSON("workers").Objects("workers"); len(workers) > 1 {
		t.Errorf("before there is work, the workers are %s", workers)
	}
	first := check()
	_ = syscall.Kill(first, syscall.SIGKILL)
	second := check()
	s.KillDaemon()
	testkit.Eventually(t, "the worker has followed its daemon", func() bool { return !testkit.Alive(second) })

	third := check()
	_ = keepsDaemon.Close()
	testkit.Eventually(t, "an idle daemon has left, with its worker", func() bool { return s.DaemonPID() == 0 && !testkit.Alive(third) })
}
