package export_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolq/models/export"
	"toolq/toolsets/maskqc/bundle"
)

// These tests cover what happens around the exporter. `make parity` runs the real one.

// python stands in for an interpreter that runs the exporter: -I - CHECKPOINTS CLASSES OUT.
const python = `#!/bin/sh
[ "$4" = 4 ] || { echo "autoencoder.pt has another layout" >&2; exit 1; }
for graph in condition denoise decode; do echo $graph >"$5/$graph.onnx"; done
echo '{"one_hot": false, "inputs": {"condition": ["scan", "position"], "denoise": ["latent"], "decode": ["latent"]}}' >"$5/found.json"
`

// conda installs that interpreter, unless there is a file beside it called offline.
const conda = `#!/bin/sh
PATH=/bin:/usr/bin
echo "$*" >>"$0.calls"
mkdir -p "$5/bin"
[ ! -e "${0%/*}/offline" ] || { echo "no network" >&2; exit 1; }
cp "${0%/*}/interpreter" "$5/bin/python"
`

func setUp(t *testing.T) (bin string) {
	bin = t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("TOOLQ_HOME", t.TempDir())
	t.Setenv(export.PythonVariable, "")
	for name, text := range map[string]string{"interpreter": python, "mamba": conda, "offline": ""} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return bin
}

func TestPythonIsInstalledOnce(t *testing.T) {
	bin, out := setUp(t), t.TempDir()
	if err := export.Convert(t.Context(), "checkpoints", "cardiac", out, io.Discard); err == nil || !strings.Contains(err.Error(), "no network") {
		t.Fatalf("got %v, want the installer's own words", err)
	}
	os.Remove(filepath.Join(bin, "offline"))
	for range 2 {
		if err := export.Convert(t.Context(), "checkpoints", "cardiac", out, io.Discard); err != nil {
			t.Fatal(err)
		}
	}
	if calls, _ := os.ReadFile(filepath.Join(bin, "mamba.calls")); strings.Count(string(calls), "--channel conda-forge python=") != 2 {
		t.Errorf("want one failed installation and one good one, got:\n%s", calls)
	}
	b, err := bundle.Open(out)
	if err != nil {
		t.Fatal(err)
	}
	if b.Preprocessing.Slices.OneHot || !slices.Equal(b.Graphs[bundle.Condition].Inputs, []string{"scan", "position"}) || b.Licence != bundle.NonCommercial {
		t.Errorf("the manifest must follow the checkpoints, and keep the preset's licence: %+v", b.Manifest)
	}
}

func TestFailureNamesItsCause(t *testing.T) {
	t.Setenv(export.PythonVariable, filepath.Join(setUp(t), "interpreter"))
	for task, want := range map[string]string{"liver": "autoencoder.pt has another layout", "kidney": `no model for the task "kidney"`} {
		if err := export.Convert(t.Context(), "checkpoints", task, t.TempDir(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
