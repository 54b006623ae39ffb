// Package outcome names the ways in which the analysis of a match can end. It
// is what analyze_match and the statistics about it have in common.
//
// An analysis that succeeds has a report, which begins with a [Summary]. One
// that fails or is cancelled has none and counts as [NoReport]; if it failed
// with job.CodeQuestionExpired, nobody said which player was meant.
package outcome

// Tool is the tool whose jobs have outcomes.
const Tool = "analyze_match"

// LabelVideoSec is the job label that holds the video's length in seconds, if
// the file states one. It is there even if the job ends without a report.
const LabelVideoSec = "video_sec"

// Code says how an analysis ended. The values are those of ABC Vision.
type Code string

// The outcomes that decline nothing.
const (
	GivenLevel Code = "given_level"
	NoReport   Code = "no_report_produced"
	// Other occurs only in ABC Vision's own records.
	Other Code = "other"
)

// The reasons for a report without a level.
const (
	ShortTracking Code = "tracked_seconds_under_45"
	NoRallies     Code = "no_usable_rallies"
	CameraShake   Code = "camera_shake"
	Insufficient  Code = "insufficient_other"
	NoAnchor      Code = "identity_no_anchor"
	ServeSplit    Code = "serve_split_unreliable"
)

// Declined reports whether there was a report that withheld the level.
func (c Code) Declined() bool {
	switch c {
	case ShortTracking, NoRallies, CameraShake, Insufficient, NoAnchor, ServeSplit:
		return true
	}
	return false
}

// Meaning puts the code in plain words. It is "" for a code that is unknown.
func (c Code) Meaning() string {
	switch c {
	case GivenLevel:
		return "a level was published"
	case NoReport:
		return "the job ended without a report"
	case Other:
		return "there was a report, with neither a level nor a recorded reason"
	case ShortTracking:
		return "the player was tracked for too short a time"
	case NoRallies:
		return "no usable rally was found"
	case CameraShake:
		return "the camera moved too much"
	case Insufficient:
		return "the footage fell short in another way, such as showing no court"
	case NoAnchor:
		return "the player could not be told from the others"
	case ServeSplit:
		return "the play could not be split reliably into rallies and shots"
	}
	return ""
}

// Summary is the head of a report. Its keys are at the top level of the
// result of an analyze_match job.
type Summary struct {
	Outcome Code `json:"outcome"`
	// Level is nil unless the outcome is GivenLevel.
	Level *Level `json:"level"`
	// DeclineReason is a sentence that says why Level is nil.
	DeclineReason string  `json:"decline_reason,omitempty"`
	VideoSec      float64 `json:"video_sec"`
	RalliesTotal  int     `json:"rallies_total"`
	// RalliesCovered counts the rallies in which the player was recognized.
	RalliesCovered  int     `json:"rallies_covered"`
	ShotsTotal      int     `json:"shots_total"`
	LongestRallySec float64 `json:"longest_rally_sec"`
	// DistanceM is how far the player moved during rallies; it is nil if that
	// could not be measured.
	DistanceM  *float64 `json:"move_distance_m"`
	TrackedSec float64  `json:"tracked_sec"`
}

// Level is a band of skill, two wide.
type Level struct {
	Min int `json:"min"`
	Max int `json:"max"`
	// Basis says what the band is worth.
	Basis string `json:"basis"`
}
