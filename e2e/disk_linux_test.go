package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"toolq/internal/testkit"
)

// fillDisk writes a file until there is no room for another byte.
func fillDisk(t *testing.T, path string) {
	f, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for block := make([]byte, 4<<10); err == nil; {
		_, err = f.Write(block)
	}
}

func TestAFullDiskLosesNothingAndIsRecoveredFrom(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=48m"); err != nil {
		t.Skipf("a small disk cannot be mounted: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	s := testkit.New(t).Plain()
	s.Home = filepath.Join(disk, "home")
	s.Configure("min_free_space: 4MiB\nidle_exit: 1s\nworker: {lease: 3s}").Manifest("lab.yaml", lab)
	daemon := s.Start("serve", "--no-http")
	var ids []string
	for _, name := range []string{"a", "b"} {
		ids = append(ids, s.OK("call", "gate", "name="+name))
		s.AwaitLines(name+".starts", 1)
	}
	var asking []string
	for _, file := range []string{"c", "d", "e", "f", "g", "h", "i", "j"} {
		asking = append(asking, s.JSON("call", "guarded", "file="+file).Text("job_id"))
	}

	filler := filepath.Join(disk, "filler")
	fillDisk(t, filler)
	s.JSON("call", "echo").Expect(t, "error_code", "unavailable")
	// Answers are still taken, until the broker's last page is used up.
	s.Write("a", "")
	for _, id := range asking {
		s.Launch("answer", id, "confirm=true")
	}
	daemon.Await("the broker is unwell")

	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	daemon.Await("restarting the broker")
	s.Write("b", "")
	s.AwaitStatus(ids[1], "succeeded")
	s.JSON("call", "echo", "words=again").Expect(t, "result.output", "again")
	for _, id := range asking {
		s.Run("cancel", id)
	}
	for _, id := range append(asking, ids...) {
		testkit.Eventually(t, "each job ends", func() bool { return s.JSON("jobs", id).Get("ended_at") != nil })
	}
	s.JSON("jobs", ids[0]).Expect(t, "status", "succeeded")
	if starts := s.Read("a.starts") + s.Read("b.starts"); strings.Count(starts, "\n") != 2 || len(s.JSON("jobs").Objects("jobs")) != 11 {
		t.Errorf("the commands started as %q, and the jobs are %s", starts, s.JSON("jobs"))
	}
}
