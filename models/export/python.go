package export

import (
	"bytes"
	"context"
	_ "embed" // for the requirements
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"toolq/internal/home"
	"toolq/job"
)

// PythonVariable names an interpreter that has the packages of pip.txt already.
const PythonVariable = "TOOLQ_PYTHON"

var (
	//go:embed conda.txt
	condaPackages string
	//go:embed pip.txt
	pipPackages string
)

// findPython returns an interpreter that can run the exporter.
func findPython(ctx context.Context, log io.Writer) (string, error) {
	if python := os.Getenv(PythonVariable); python != "" {
		return python, nil
	}
	h, err := home.Find()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(string(h), "python")
	if err := ensure(ctx, dir, log); err != nil {
		return "", explain(ctx, "installing Python for the exporter", err, fmt.Sprintf(
			"It takes micromamba, mamba, conda, or python3 with venv. Or set %s to a Python that has %s.",
			PythonVariable, strings.Join(strings.Fields(pipPackages), ", ")))
	}
	return filepath.Join(dir, "bin", "python"), nil
}

// ensure installs an environment in dir, unless a whole one with today's packages is there.
func ensure(ctx context.Context, dir string, log io.Writer) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return err
	}
	stamp, want := filepath.Join(dir, "toolq-packages"), condaPackages+pipPackages
	if have, err := os.ReadFile(stamp); err == nil && string(have) == want {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	fmt.Fprintf(log, "Installing Python and PyTorch into %s. That takes some minutes and gigabytes, once.\n", dir)
	if err := install(ctx, dir, log); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return os.WriteFile(stamp, []byte(want), 0o644)
}

func install(ctx context.Context, dir string, log io.Writer) error {
	for _, conda := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(conda); err == nil {
			create := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
			return run(command(ctx, conda, append(create, strings.Fields(condaPackages)...)...), log)
		}
	}
	if err := run(command(ctx, "python3", "-I", "-m", "venv", dir), log); err != nil {
		return err
	}
	pip := []string{"-I", "-m", "pip", "install", "--quiet"}
	return run(command(ctx, filepath.Join(dir, "bin", "python"), append(pip, strings.Fields(pipPackages)...)...), log)
}

// command returns a program that dies with its children when ctx ends.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// run sends a command's standard output to log. A failure carries the end of its standard error.
func run(cmd *exec.Cmd, log io.Writer) error {
	var said bytes.Buffer
	cmd.Stdout, cmd.Stderr = log, &said
	err := cmd.Run()
	if last := strings.TrimSpace(job.End(said.Bytes())); err != nil && last != "" {
		return fmt.Errorf("%s (%w)", last, err)
	}
	return err
}
