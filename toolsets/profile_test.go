package toolsets_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"toolq/job"
	"toolq/toolsets"
)

func TestAProfileOfANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "name.json"), []byte(`{"v": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	c := toolsets.NewCatalog(toolsets.CatalogConfig{ProfileDir: dir})
	if _, err := c.Surroundings(&toolsets.Tool{}, "name"); !errors.Is(err, job.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
