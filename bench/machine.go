package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// errNoProc means that a benchmark cannot run on this system.
var errNoProc = errors.New("measuring memory needs Linux's /proc")

// The fields of a process's status that give its resident memory, now and at its peak.
const (
	memoryNow  = "VmRSS"
	memoryPeak = "VmHWM"
)

// describeMachine names the hardware, as far as the system tells, and the Go version.
func describeMachine() string {
	parts := []string{fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH), fmt.Sprintf("%d CPUs", runtime.NumCPU())}
	cpus, _ := os.ReadFile("/proc/cpuinfo") // what cannot be read is left out
	if model, ok := field(string(cpus), "model name"); ok {
		parts = append(parts, model)
	}
	memory, _ := os.ReadFile("/proc/meminfo")
	if total, err := sizeField(string(memory), "MemTotal"); err == nil {
		parts = append(parts, fmt.Sprintf("%.1f GB of memory", total/1e9))
	}
	return strings.Join(parts, ", ")
}

// needProc returns [errNoProc] if this system has no /proc to read.
func needProc() error {
	if _, err := memoryOf(os.Getpid(), memoryPeak); err != nil {
		return errNoProc
	}
	return nil
}

// memoryOf returns [memoryNow] or [memoryPeak] of a process, in bytes.
func memoryOf(pid int, which string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	return sizeField(string(status), which)
}

// sizeField returns the bytes that a line such as "VmRSS: 12 kB" stands for.
func sizeField(text, name string) (float64, error) {
	value, _ := field(text, name)
	kibibytes, err := strconv.ParseFloat(strings.TrimSuffix(value, " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", name, err)
	}
	return kibibytes * 1024, nil
}

// field returns the value of the first line that reads "name: value".
func field(text, name string) (string, bool) {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}
