package gpu

import (
	"context"
	"fmt"
	"math"
	"slices"

	"toolq/toolsets/maskqc"
	"toolq/toolsets/maskqc/bundle"
	"toolq/toolsets/maskqc/volume"
)

// How far a case may stray, along one axis, from what a model was trained on.
const (
	spacingTolerance = 0.05 // a spacing this near the model's is not resampled
	coarsest         = 8    // times the model's spacing; a coarser scan is refused
	cropAbove        = 1.25 // times the largest training volume; a larger scan is cropped
	warnBelow        = 0.75 // times the smallest training volume
	refuseBelow      = 0.25 // likewise
)

// view is the part of a case that a model of whole volumes gets to see.
type view struct {
	box volume.Box
	// dims is the box's size in the model's voxels. It lies at offset in a tensor of the size padded.
	dims, offset, padded [3]int
	warnings             []string
}

// newView chooses a view whose size is bounded by the model's, whatever the case's.
func newView(model *bundle.Volume, mask volume.Mask) (view, error) {
	v, small := view{box: volume.Box{Max: mask.Dims}}, false
	trained := fmt.Sprintf("the model was trained on %s to %s voxels of %s mm", times(model.Smallest), times(model.Largest), times(model.Spacing))
	for axis, n := range mask.Dims {
		ratio := mask.Spacing[axis] / model.Spacing[axis]
		if math.Abs(ratio-1) <= spacingTolerance {
			ratio = 1
		}
		length, smallest, largest := float64(n)*ratio, float64(model.Smallest[axis]), float64(model.Largest[axis])
		if ratio > coarsest || length < refuseBelow*smallest {
			return view{}, unfit("the scan has %s, but %s", mask.Grid, trained).
				WithHint("Check the task, and the spacing and its unit in the files' headers.")
		}
		if length > cropAbove*largest {
			kept := max(int(largest/ratio), 1)
			v.box.Min[axis] = min(max(middle(mask, axis)-kept/2, 0), n-kept)
			v.box.Max[axis], length = v.box.Min[axis]+kept, float64(kept)*ratio
		}
		small = small || length < warnBelow*smallest
		v.dims[axis] = max(int(math.Round(length)), 1)
		v.padded[axis] = (v.dims[axis] + model.Multiple - 1) / model.Multiple * model.Multiple
		v.offset[axis] = (v.padded[axis] - v.dims[axis]) / 2
	}
	if v.dims != v.box.Dims() {
		v.warn("The scan was resampled from %s mm to the model's %s mm, so even a perfect mask may score below 1.", times(mask.Spacing), times(model.Spacing))
	}
	if small {
		v.warn("The scan covers little: %s. Treat the score with caution.", trained)
	}
	if v.box.Dims() != mask.Dims {
		inside, all := count(mask.Crop(v.box)), count(mask)
		if 2*inside < all {
			return view{}, unfit("the mask spreads over %s voxels of %s mm, but %s", times(mask.Bounds().Dims()), times(mask.Spacing), trained).
				WithHint("Check the task. If the mask has several organs, such as a left and a right one, check each on its own.")
		}
		var outside string
		if inside < all {
			outside = fmt.Sprintf(" The mask's voxels outside that box, %d of %d, count as wrong.", all-inside, all)
		}
		v.warn("Only %s voxels around the mask were examined, since %s. A mask in the wrong place may go unnoticed, "+
			"and a good one may score lower than on a cropped scan.%s", times(v.box.Dims()), trained, outside)
	}
	return v, nil
}

func (v *view) warn(format string, args ...any) {
	v.warnings = append(v.warnings, fmt.Sprintf(format, args...))
}

func times[T int | float64](v [3]T) string {
	return fmt.Sprintf("%.5g×%.5g×%.5g", float32(v[0]), float32(v[1]), float32(v[2]))
}

func count(mask volume.Mask) (voxels int) {
	for _, label := range mask.Data {
		voxels += int(min(label, 1))
	}
	return voxels
}

// middle returns the median index of a mask's voxels along an axis, which stray blobs hardly move.
func middle(mask volume.Mask, axis int) int {
	n, stride := mask.Dims[axis], [3]int{1, mask.Dims[0], mask.Dims[0] * mask.Dims[1]}[axis]
	counts, total := make([]int, n), 0
	for i, label := range mask.Data {
		if label > 0 {
			counts[i/stride%n]++
			total++
		}
	}
	seen := 0
	for index, c := range counts {
		if seen += c; 2*seen > total {
			return index
		}
	}
	return n / 2
}

// tensors returns the scan, and the share of each class in each voxel.
func (v view) tensors(ctx context.Context, req maskqc.Request) (map[string]tensor, error) {
	classes, size := len(req.Bundle.Classes), v.padded[0]*v.padded[1]*v.padded[2]
	scan, mask := v.tensor(1), v.tensor(classes)

	values := field{v.box.Dims(), req.Scan.Crop(v.box).Data}.resize(v.dims, smooth).data
	scale, err := newScaling(req.Bundle.Preprocessing.Intensity, values)
	if err != nil {
		return nil, err
	}
	scale.apply(values)
	paste(scan.data, v.padded, v.offset, values, v.dims, [3]int{}, v.dims)

	for i := range size {
		mask.data[i] = 1 // The padding is background.
	}
	labels := req.Mask.Crop(v.box).Data
	member := field{v.box.Dims(), make([]float32, len(labels))}
	for class := range classes {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		clear(member.data)
		for i, label := range labels {
			if int(label) == class {
				member.data[i] = 1
			}
		}
		paste(mask.data[class*size:], v.padded, v.offset, member.resize(v.dims, smooth).data, v.dims, [3]int{}, v.dims)
	}
	return map[string]tensor{"scan": scan, "mask": mask}, nil
}

func (v view) tensor(channels int) tensor {
	return newTensor(1, channels, v.padded[2], v.padded[1], v.padded[0])
}

// labels brings class scores back onto the case's grid, and only there picks the best.
func (v view) labels(scores tensor, grid volume.Grid) volume.Mask {
	var winners contest
	classes := int(scores.shape[1])
	part := field{v.dims, make([]float32, v.dims[0]*v.dims[1]*v.dims[2])}
	for class := range classes {
		paste(part.data, v.dims, [3]int{}, scores.data[class*len(scores.data)/classes:], v.padded, v.offset, v.dims)
		winners.enter(class, part.resize(v.box.Dims(), smooth).data)
	}
	mask := volume.New[uint8](grid)
	paste(mask.Data, grid.Dims, v.box.Min, winners.labels, v.box.Dims(), [3]int{}, v.box.Dims())
	return mask
}

// reconstructVolume runs a model that sees a whole volume.
func reconstructVolume(ctx context.Context, s sampler, req maskqc.Request) (maskqc.Reconstruction, error) {
	v, err := newView(req.Bundle.Preprocessing.Volume, req.Mask)
	if err != nil {
		return maskqc.Reconstruction{}, err
	}
	given, err := v.tensors(ctx, req)
	if err != nil {
		return maskqc.Reconstruction{}, err
	}
	latent := v.tensor(len(req.Bundle.Classes))
	fillNoise(latent.data, s.seed, 0)
	scores, err := s.sample(ctx, given, latent, func(done int, doing string) { req.Progress(done, s.runs(), doing) })
	if err != nil {
		return maskqc.Reconstruction{}, err
	}
	if !slices.Equal(scores.shape, latent.shape) {
		return maskqc.Reconstruction{}, faulty("its decode graph gave the shape %v, not %v", scores.shape, latent.shape)
	}
	return maskqc.Reconstruction{Mask: v.labels(scores, req.Mask.Grid), Warnings: v.warnings}, nil
}
