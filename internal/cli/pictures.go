package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"toolq/job"
	"toolq/producers"
)

func (a *app) pictures() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "pictures JOB", Short: "Save the pictures of a job's result or question, and print their paths", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.completeJobs,
	}
	cmd.Flags().StringVar(&dir, "dir", ".", "the folder to save them in")
	cmd.RunE = a.queues(func(ctx context.Context, client *producers.Client, args []string) error {
		j, err := findJob(ctx, client, args[0])
		if err != nil {
			return err
		}
		if len(j.Illustrations()) == 0 {
			return job.Errorf(job.CodeNotFound, "%s has no pictures", j)
		}
		var paths []string
		for i, blob := range j.Illustrations() {
			path := filepath.Join(dir, fmt.Sprintf("%s-%d.%s", j.ID, i+1, pictureExtension(blob.MediaType)))
			data, err := client.Blob(ctx, blob)
			if err == nil {
				err = os.WriteFile(path, data, 0o666)
			}
			if err != nil {
				return err
			}
			paths = append(paths, path)
		}
		if a.json {
			return a.printJSON(map[string]any{"pictures": paths})
		}
		_, err = fmt.Fprintln(a.stdout, strings.Join(paths, "\n"))
		return err
	})
	return cmd
}

func pictureExtension(mediaType string) string {
	if subtype := strings.TrimPrefix(mediaType, "image/"); job.ValidName(subtype) {
		return subtype
	}
	return "img"
}
