package maskqc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"toolq/toolsets/maskqc/bundle"
	"toolq/toolsets/maskqc/nifti"
	"toolq/toolsets/maskqc/volume"
)

// gridTolerance is how far, as a share of a voxel, a mask may lie from its scan.
// Programs round their headers differently.
const gridTolerance = 0.1

// inputs are the files of one check.
type inputs struct {
	args               checkArgs
	scanFile, maskFile *nifti.File

	// load fills in the rest. The volumes are in RAS order.
	scan     volume.Scan
	mask     volume.Mask
	warnings []string
}

// openInputs makes the checks that need only the files' headers.
func openInputs(args checkArgs) (in *inputs, err error) {
	in = &inputs{args: args}
	if in.scanFile, err = nifti.Open(args.Image); err != nil {
		return nil, unreadable("image", err)
	}
	if in.maskFile, err = nifti.Open(args.Mask); err != nil {
		return nil, unreadable("mask", err)
	}
	if err := sameGrid(in.scanFile.Grid, in.maskFile.Grid); err != nil {
		return nil, err
	}
	switch {
	case sameFile(args.Image, args.Mask):
		return nil, invalid("image and mask are the same file").WithHint("image is the scan, and mask its segmentation.")
	case args.Save == "":
	case !nifti.Writable(args.Save):
		return nil, invalid("save_reconstruction: %s must end in .nii or .nii.gz", args.Save).WithHint("Name a file, not a folder.")
	case isFolder(args.Save):
		return nil, invalid("save_reconstruction: %s is a folder", args.Save).WithHint("Name a file.")
	case !inVisibleFolder(args.Save):
		return nil, invalid("save_reconstruction: there is no folder %s", filepath.Dir(args.Save)).WithHint("Create it first.")
	case sameFile(args.Save, args.Image) || sameFile(args.Save, args.Mask):
		return nil, invalid("save_reconstruction would overwrite the input %s", args.Save).WithHint("Choose another name.")
	}
	return in, nil
}

func inVisibleFolder(path string) bool { return isFolder(filepath.Dir(path)) }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func unreadable(argument string, err error) error {
	hint := "Give an intact NIfTI file: .nii, .nii.gz, or a .hdr beside its .img. The scan goes in image, and the labels in mask."
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
		hint = "Check the path, and that toolq may read the file."
	case errors.Is(err, nifti.ErrNotLabels):
		hint = "Check that image and mask are not swapped. Save the mask as the labels that list_tasks gives, with 0 for the background, " +
			"and resample it only with nearest-neighbour interpolation."
	}
	return invalid("%s: %v", argument, err).WithHint("%s", hint)
}

// sameGrid accepts a mask whose voxels lie on the scan's, in whichever order they are stored.
func sameGrid(scan, mask volume.Grid) error {
	a, b := scan.Oriented(volume.RAS()), mask.Oriented(volume.RAS())
	switch offset := a.Offset(b); {
	case a.Dims != b.Dims:
		return invalid("the mask is not on the scan's grid: it has %v, and the scan %v", mask, scan).
			WithHint("Check that they belong together. If so, resample the mask to the scan, with nearest-neighbour interpolation.")
	case offset > gridTolerance*slices.Min(a.Spacing[:]):
		return invalid("the mask is not on the scan's grid: their affines put the same voxel up to %.3g mm apart; the mask has %v, and the scan %v", offset, mask, scan).
			WithHint("Check that they belong together. If the mask was saved without the scan's affine, copy that to it; otherwise resample it to the scan.")
	}
	return nil
}

// load reads and checks the voxels. The mask comes first, since it is the smaller.
func (in *inputs) load(ctx context.Context, model *bundle.Bundle) error {
	mask, err := in.readMask(ctx, model)
	if err != nil {
		return unreadable("mask", err)
	}
	if err := checkLabels(mask, model); err != nil {
		return err
	}
	scan, err := in.scanFile.Scan(ctx)
	if err != nil {
		return unreadable("image", err)
	}
	if err := checkIntensities(scan); err != nil {
		return err
	}
	for i, f := range []*nifti.File{in.scanFile, in.maskFile} {
		if f.Volumes > 1 {
			in.warnings = append(in.warnings, fmt.Sprintf("The %s has %d volumes, and only the first was used.", []string{"scan", "mask"}[i], f.Volumes))
		}
	}
	in.scan, in.mask = scan.Reorient(volume.RAS()), mask.Reorient(volume.RAS())
	in.mask.Grid = in.scan.Grid
	return nil
}

func (in *inputs) readMask(ctx context.Context, model *bundle.Bundle) (volume.Mask, error) {
	if model.NumClasses() > 1 {
		return in.maskFile.Mask(ctx)
	}
	mask, changed, err := in.maskFile.Binary(ctx)
	if changed {
		in.warnings = append(in.warnings, fmt.Sprintf("The mask has values other than 0 and 1. All above 0.5 were taken for %s.", model.Classes[1]))
	}
	return mask, err
}

func checkLabels(mask volume.Mask, model *bundle.Bundle) error {
	highest := int(slices.Max(mask.Data))
	if highest == 0 {
		return invalid("the mask is empty: all of its voxels are background").
			WithHint("There is nothing to score. If the scan shows the organ, the segmentation has failed.")
	}
	if highest < len(model.Classes) {
		return nil
	}
	known := make([]string, len(model.Classes))
	for label, name := range model.Classes {
		known[label] = fmt.Sprintf("%d %s", label, name)
	}
	return invalid("the mask has the label %d, which is unknown to the task %s", highest, model.Task).
		WithHint("Its labels are %s. Check the task, and that image and mask are not swapped.", strings.Join(known, ", "))
}

func checkIntensities(scan volume.Scan) error {
	var unusable int
	var varies bool
	for _, v := range scan.Data {
		if !(math.Abs(float64(v)) <= math.MaxFloat32) {
			unusable++
		}
		varies = varies || v != scan.Data[0]
	}
	switch {
	case unusable > 0:
		return invalid("the scan is NaN or infinite in %d of its %d voxels", unusable, scan.Len()).
			WithHint("Replace those with the intensity of the background.")
	case !varies:
		return invalid("the scan is blank: all of its voxels are %g", scan.Data[0]).WithHint("Check that image is the scan.")
	}
	return nil
}
