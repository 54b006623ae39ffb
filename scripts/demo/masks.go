package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/toolsets/maskqc"
	"toolq/toolsets/maskqc/bundle"
	"toolq/toolsets/maskqc/bundle/shipped"
	"toolq/toolsets/maskqc/damage"
	"toolq/toolsets/maskqc/metrics"
	"toolq/toolsets/maskqc/nifti"
	"toolq/toolsets/maskqc/volume"
)

// masks scores the label of the shipped template, and two damaged copies of it.
func (d *demo) masks(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(filepath.Dir(d.toolq), "toolq-gpu")); err != nil {
		fmt.Println("   Skipped: toolq-gpu was not built. `make build` says what it lacks.")
		return nil
	}
	dir := filepath.Join(d.dir, "masks")
	if err := os.CopyFS(dir, shipped.Template()); err != nil {
		return err
	}
	truth, err := nifti.ReadMask(ctx, filepath.Join(dir, shipped.TemplateLabel))
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for i, c := range []struct {
		title string
		mask  volume.Mask
	}{
		{"A good mask of an average hippocampus. Its job starts toolq-gpu.", truth},
		{"The same mask, shifted by a few millimetres", damage.Apply(truth, damage.Shift, 0.4, rng)},
		{"The good mask with its two labels swapped", damage.Apply(truth, damage.Swap, 1, rng)},
	} {
		fmt.Printf("   %s\n", c.title)
		path := filepath.Join(dir, fmt.Sprintf("mask%d.nii.gz", i))
		if err := nifti.Write(path, c.mask); err != nil {
			return err
		}
		r, err := d.checkMask(ctx, filepath.Join(dir, shipped.TemplateScan), path)
		if err != nil {
			return err
		}
		fmt.Printf("     qc_score %.2f on %s; the true Dice, which the model is not told, is %.2f.\n     %s\n",
			*r.Score, r.Device, metrics.NewPair(c.mask, truth).Score(metrics.Dice, metrics.Foreground), r.Interpretation)
	}
	return nil
}

// checkMask calls the tool, and prints its progress as that arrives.
func (d *demo) checkMask(ctx context.Context, image, mask string) (r maskqc.Result, err error) {
	params := &mcp.CallToolParams{Name: maskqc.CheckMask, Arguments: map[string]any{"task": bundle.ShippedTask, "image": image, "mask": mask}}
	params.SetProgressToken(mask)
	var reply *mcp.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = d.session.CallTool(ctx, params)
		done <- err
	}()
	for {
		select {
		case p := <-d.progress:
			if p.ProgressToken == mask {
				fmt.Printf("     … %s\n", p.Message)
			}
		case err := <-done:
			if err != nil {
				return r, err
			}
			text := reply.Content[0].(*mcp.TextContent).Text
			if err := json.Unmarshal([]byte(text), &r); err != nil || r.Score == nil {
				return r, errors.Join(err, fmt.Errorf("%s gave no score: %s", maskqc.CheckMask, text))
			}
			return r, nil
		}
	}
}
