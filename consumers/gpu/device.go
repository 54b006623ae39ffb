package gpu

import (
	"fmt"
	"strconv"
	"strings"
)

// Device is where models run: [Auto], [CPU] or a card, as in "cuda:0". It is a pflag.Value.
type Device string

// The devices that name no card.
const (
	Auto Device = "auto" // the first CUDA card if that works, else the CPU
	CPU  Device = "cpu"
)

const firstCard Device = "cuda:0"

// card returns the index of a CUDA device.
func (d Device) card() (index string, ok bool) { return strings.CutPrefix(string(d), "cuda:") }

// Set accepts auto, cpu, cuda and cuda:N, in any letter case.
func (d *Device) Set(text string) error {
	device := Device(strings.ToLower(strings.TrimSpace(text)))
	if device == "cuda" {
		device = firstCard
	}
	index, isCard := device.card()
	if _, err := strconv.ParseUint(index, 10, 8); device != Auto && device != CPU && (!isCard || err != nil) {
		return fmt.Errorf("%q is no device: use auto, cpu or cuda:N", text)
	}
	*d = device
	return nil
}

func (d *Device) String() string { return string(*d) }

// Type names the value in a program's help.
func (*Device) Type() string { return "auto|cpu|cuda:N" }
