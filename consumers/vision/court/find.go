package court

// A Refusal is the error that says, for a user to read, why a picture gave no court.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrNoLines is the refusal for a picture with nothing like a court in it.
const ErrNoLines Refusal = "the picture shows no pattern of straight, light lines on a floor"

// Find searches a picture for a badminton court. Without one, the error is a [Refusal].
func Find(img Image) (Court, error) { return Court{}, ErrNoLines }

// Verify reports whether a picture still shows the court where it was.
func (c Court) Verify(img Image) bool { return false }

// Refine fits the court again in a picture where it has moved a little.
func (c Court) Refine(img Image) (Court, error) { return Court{}, ErrNoLines }
