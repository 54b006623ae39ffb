package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

var building sync.Mutex

// Native switches to a toolq that has the named native workers beside it, such
// as "toolq-gpu", so that its daemon starts them. It skips the test unless
// that runs under scripts/native, as it does in `make test`. A worker that lies
// beside TOOLQ_TEST_PLAIN_BIN already is taken as it is.
func (s *Site) Native(programs ...string) *Site {
	s.t.Helper()
	s.Plain()
	building.Lock()
	defer building.Unlock()
	for _, program := range programs {
		path := s.Beside(program)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if !strings.Contains(os.Getenv("GOFLAGS"), "opencv,onnx") {
			s.t.Skipf("%s needs its native libraries: run the tests with `make test` or under scripts/native", program)
		}
		if out, err := exec.Command("go", "build", "-o", path, "toolq/cmd/"+program).CombinedOutput(); err != nil {
			s.t.Fatalf("building %s: %v\n%s", program, err, out)
		}
	}
	return s
}

// Beside returns the path of a program in the folder of the site's toolq.
func (s *Site) Beside(program string) string { return filepath.Join(filepath.Dir(s.Binary), program) }
