package configs

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"toolq/job"
)

// Duration is a length of time such as 90s, 2h or 30d.
type Duration struct{ time.Duration }

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(n *yaml.Node) (err error) {
	if d.Duration, err = job.ParseDuration(n.Value); err != nil {
		return fmt.Errorf("line %d: %w", n.Line, err)
	}
	return nil
}

// Size is a number of bytes such as 4096, 32MiB or 1.5 GB.
type Size int64

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Size) UnmarshalYAML(n *yaml.Node) error {
	units := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
	text := strings.ToLower(n.Value)
	digits := strings.TrimRight(text, "kmgtib")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	unit, known := units[text[len(digits):]]
	if bytes := number * unit; err == nil && known && bytes >= 0 && bytes < 1<<62 {
		*s = Size(bytes)
		return nil
	}
	return fmt.Errorf("line %d: %q is not a size such as 500KiB, 32MiB or 2GB", n.Line, n.Value)
}

// String rounds the size to whole mebibytes.
func (s Size) String() string { return fmt.Sprintf("%d MiB", s>>20) }
