package champollion

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"toolq/job"
	"toolq/toolsets"
)

// The arguments that hold paths although the manifest does not say so, because
// they reach the script as they are.
var (
	// subPaths lie within each subject's folder.
	subPaths = []string{"path_to_graph", "path_sk_with_hull"}
	// loosePaths may be relative to the pipeline, and outside the client's roots.
	loosePaths = []string{
		"sk_qc_path", "champollion_loc", "output", "subjects", "datasets_root", "config_dir",
		"morphologist_dir", "embeddings_dir", "cortical_tiles_dir", "champollion_data_root", "reference_data_dir",
	}
)

func refuse(format string, args ...any) *job.Error {
	return job.Errorf(job.CodeInvalid, format, args...).AsPermanent()
}

// screen drops empty text, which counts as left out, and refuses relative
// paths before toolq would make them absolute.
func screen(t *toolsets.Tool) func(toolsets.Args) error {
	return func(args toolsets.Args) error {
		maps.DeleteFunc(args, func(name string, value any) bool { return value == "" && t.Input.Properties[name] != nil })
		for _, name := range toolsets.Fields(t.Input) {
			path := args.String(name)
			absolute := t.Input.Properties[name].Format == toolsets.FormatPath || name == "config_dir" || name == "data_dir" ||
				name == "models_path" && (strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../"))
			if absolute && path != "" && !filepath.IsAbs(path) {
				return refuse("%s: %s must be an absolute path, not %q", t.Name, name, job.Clip(path, 200)).
					WithHint("Spell it out from /. A leading ~ is not expanded.")
			}
		}
		return nil
	}
}

// A call is a draft on its way to one pipeline.
type call struct {
	*toolsets.Draft
	checkout checkout
}

// newCall finds the caller's pipeline and applies the rules that all tools share.
func newCall(d *toolsets.Draft) (c call, err error) {
	c.Draft = d
	if c.checkout, err = callersCheckout(d.Origin); err != nil {
		return c, err
	}
	if err := c.mergeVersions(); err != nil {
		return c, err
	}
	return c, c.confineUnmarked()
}

func callersCheckout(from toolsets.Origin) (checkout, error) {
	return findCheckout(from.Getenv(envPipelineDir), from.Dir)
}

func (c call) mergeVersions() error {
	old, current := c.Args.String("masks_version"), c.Args.String("model_version")
	if old == "" {
		return nil
	}
	if current != "" && current != old {
		return refuse("masks_version (%s) is the old name of model_version (%s), and they differ", old, current).WithHint("Give model_version alone.")
	}
	c.Args["model_version"] = old
	delete(c.Args, "masks_version")
	return nil
}

func (c call) confineUnmarked() error {
	// The owner's roots come from their client, which has no say over loose
	// paths. Anybody else's come with their token.
	loose := c.Origin
	if loose.Caller == "" {
		loose.Roots = nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.Args)) {
		var err error
		path := c.Args.String(name)
		climbs := slices.Contains(strings.Split(path, "/"), "..")
		switch local := name == "models_path" || slices.Contains(subPaths, name); {
		case local && filepath.IsAbs(path):
			_, err = c.Catalog.Confine(path, c.Origin)
		case local && climbs && len(c.Origin.Roots) > 0:
			err = job.Errorf(job.CodeForbidden, "%s has a .. in it, which could lead out of the caller's roots", path)
		case slices.Contains(loosePaths, name):
			_, err = c.Catalog.Confine(resolve(string(c.checkout), path), loose)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (c call) checkSubject() error {
	if subject := c.Args.String("subject"); subject == "." || subject == ".." || strings.Contains(subject, "/") {
		return refuse("subject must be one subject's id, such as sub-01, not %q", job.Clip(subject, 200))
	}
	return nil
}

// completeTraining fills in the folders that a call of start_training left out.
func (c call) completeTraining() error {
	if c.Args.Bool("swf") {
		return refuse("swf is not supported: the script fails with it").WithHint("Leave it out.")
	}
	home, hasRoots := string(c.checkout), len(c.Origin.Roots) > 0
	if hasRoots {
		home = c.Origin.Roots[0]
	}
	base := filepath.Join(home, "data", c.Args.String("dataset"), "derivatives", "champollion_V1")
	if c.Args["output_dir"] == nil {
		dir, err := c.Catalog.Confine(filepath.Join(base, "models", c.Args.String("region")), c.Origin)
		if err != nil {
			return fmt.Errorf("the default output_dir: %w", err)
		}
		c.Args["output_dir"] = dir
	}
	if c.Args["config_dir"] == nil && hasRoots {
		c.Args["config_dir"] = filepath.Join(base, "configs")
	}
	// Only the configs know where the crops are. If the paths do not suggest a
	// dataset, training keeps all purges waiting.
	c.Args["data_dir"] = cmp.Or(c.Args.String("data_dir"), datasetOf(c.Args.String("config_dir")), datasetOf(c.Args.String("output_dir")), "/")
	return nil
}

// datasetOf returns the folder whose derivatives a path lies in, or "".
func datasetOf(path string) string {
	return path[:max(0, strings.LastIndex(path, "/derivatives/"))]
}
