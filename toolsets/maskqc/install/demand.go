package install

import (
	"context"
	"fmt"
	"strings"

	"toolq/job"
)

// OnDemand is [Installer.Download] for a job that needs the model. It tells
// status what is being done, in place of Log and Progress.
func (in Installer) OnDemand(ctx context.Context, task string, status func(message string)) error {
	in.Log = lastLine(status)
	in.Progress = func(done, total int64) { status(Downloaded(done, total)) }
	_, err := in.Download(ctx, task, false)
	return err
}

// Downloaded words the progress of a download, whose total is 0 if it is not known.
func Downloaded(done, total int64) string {
	if total == 0 {
		return fmt.Sprintf("downloaded %d MB", done/1e6)
	}
	return fmt.Sprintf("downloaded %d of %d MB", done/1e6, total/1e6)
}

// lastLine is a writer that passes on the last line of each write.
type lastLine func(string)

func (tell lastLine) Write(p []byte) (int, error) {
	if text := strings.TrimSpace(string(p)); text != "" {
		tell(job.Clip(text[strings.LastIndexAny(text, "\r\n")+1:], 200))
	}
	return len(p), nil
}
