package rule

import "strings"

// Status is the kind of terms that a calculator comes under.
type Status string

// The kinds of terms.
const (
	Open        Status = "open"        // no restriction on implementing it is known
	Conditions  Status = "conditions"  // free to compute, but the owner sets terms, mostly on its wording
	LGPL        Status = "lgpl"        // the coefficients are under the GNU LGPL
	Proprietary Status = "proprietary" // not implemented
)

// Licence is what is known of a calculator's terms. It is not legal advice.
type Licence struct {
	Status Status `json:"status"`
	Note   string `json:"note"`
	URL    string `json:"url,omitempty"`
	// Disclaimer, if set, must go wherever a score goes. It is added to the
	// working and the interpretation of every result.
	Disclaimer string `json:"disclaimer,omitempty"`
}

// Published returns the licence of a method that anyone may implement.
func Published() Licence {
	return Licence{Status: Open, Note: "The method is published, and no limit on implementing it is known."}
}

// Terms returns the licence of a method whose owner sets conditions.
func Terms(note, url string) Licence { return Licence{Status: Conditions, Note: note, URL: url} }

// String gives the licence in full, as a paragraph.
func (l Licence) String() string {
	return strings.Join(strings.Fields(l.Note+" "+l.URL+" "+l.Disclaimer), " ")
}
