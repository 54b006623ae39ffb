package job

// MaxDocBytes bounds the JSON of a document.
const MaxDocBytes = 32 << 20

// DocKey names a document: state that a toolset keeps between calls, such as a
// session or a counter. Both parts must be a [ValidName].
type DocKey struct{ Kind, ID string }

// Valid reports whether the key can name a document.
func (k DocKey) Valid() bool { return ValidName(k.Kind) && ValidName(k.ID) }

func (k DocKey) String() string { return k.Kind + " " + k.ID }
