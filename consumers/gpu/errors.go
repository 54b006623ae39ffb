package gpu

import "toolq/job"

// unfit refuses a case that the model cannot judge.
func unfit(format string, args ...any) *job.Error {
	return job.Errorf(job.CodeInvalid, format, args...).AsPermanent()
}

// faulty reports a bundle whose graphs do not do what its manifest says.
func faulty(format string, args ...any) error {
	return job.Errorf(job.CodeFailed, "the model is faulty: "+format, args...).
		WithHint("Export or train it again; docs/models.md describes the graphs.").AsPermanent()
}
