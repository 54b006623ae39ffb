//go:build onnx

package players

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

	ort "github.com/yalue/onnxruntime_go"
	"golang.org/x/image/draw"

	"toolq/consumers/onnx"
)

// The tensors of FastestDet: a square picture in, and for each cell of a grid how sure
// it is of an object, four numbers for its box, and the odds of each COCO class.
const (
	inputSide  = 352
	gridSide   = 22
	gridValues = 85
	personOdds = 5 // the first class
	minScore   = 0.65
	maxOverlap = 0.45
)

// FastestDet is the Model for the detector of that name, in its ONNX file.
type FastestDet struct{ session *ort.DynamicAdvancedSession }

// OpenFastestDet loads the detector from a file.
func OpenFastestDet(path string) (*FastestDet, error) {
	if _, err := onnx.Open(); err != nil {
		return nil, err
	}
	inputs, outputs, err := ort.GetInputOutputInfo(path)
	if err != nil {
		return nil, fmt.Errorf("person model %s: %w", path, err)
	}
	in, out := ort.NewShape(1, 3, inputSide, inputSide), ort.NewShape(1, gridValues, gridSide, gridSide)
	if len(inputs) != 1 || len(outputs) != 1 || !inputs[0].Dimensions.Equals(in) || !outputs[0].Dimensions.Equals(out) {
		return nil, fmt.Errorf("person model %s is not FastestDet, which takes %v and gives %v", path, in, out)
	}
	options, err := ort.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	defer options.Destroy() //nolint:errcheck // It only frees memory.
	// The decoder needs the other cores.
	if err := options.SetIntraOpNumThreads(1); err != nil {
		return nil, err
	}
	session, err := ort.NewDynamicAdvancedSession(path, []string{inputs[0].Name}, []string{outputs[0].Name}, options)
	if err != nil {
		return nil, fmt.Errorf("person model %s: %w", path, err)
	}
	return &FastestDet{session}, nil
}

// Close frees the model.
func (m *FastestDet) Close() {
	_ = m.session.Destroy() // It only frees memory.
}

// Detect implements Model.
func (m *FastestDet) Detect(picture *image.RGBA, part image.Rectangle) ([]Person, error) {
	input, err := ort.NewTensor(ort.NewShape(1, 3, inputSide, inputSide), planes(picture, part))
	if err != nil {
		return nil, err
	}
	defer input.Destroy() //nolint:errcheck // It only frees memory.
	output, err := ort.NewEmptyTensor[float32](ort.NewShape(1, gridValues, gridSide, gridSide))
	if err != nil {
		return nil, err
	}
	defer output.Destroy() //nolint:errcheck // It only frees memory.
	if err := m.session.Run([]ort.Value{input}, []ort.Value{output}); err != nil {
		return nil, fmt.Errorf("running the person model: %w", err)
	}
	return distinct(decode(output.GetData(), part)), nil
}

// planes stretches a part of the picture to a square, as planes of blue, green and red from 0 to 1.
func planes(picture *image.RGBA, part image.Rectangle) []float32 {
	const pixels = inputSide * inputSide
	square := image.NewRGBA(image.Rect(0, 0, inputSide, inputSide))
	draw.ApproxBiLinear.Scale(square, square.Rect, picture, part, draw.Src, nil)
	data := make([]float32, 3*pixels)
	for i := range pixels {
		for plane := range 3 {
			data[plane*pixels+i] = float32(square.Pix[4*i+2-plane]) / 255
		}
	}
	return data
}

func decode(grid []float32, part image.Rectangle) []Person {
	var people []Person
	width, height := float64(part.Dx()), float64(part.Dy())
	for cell := range gridSide * gridSide {
		value := func(i int) float64 { return float64(grid[i*gridSide*gridSide+cell]) }
		score := math.Pow(value(0), 0.6) * math.Pow(value(personOdds), 0.4)
		if score <= minScore {
			continue
		}
		x := (float64(cell%gridSide) + math.Tanh(value(1))) / gridSide * width
		y := (float64(cell/gridSide) + math.Tanh(value(2))) / gridSide * height
		w, h := width/(1+math.Exp(-value(3))), height/(1+math.Exp(-value(4)))
		people = append(people, Person{Box: image.Rect(round(x-w/2), round(y-h/2), round(x+w/2), round(y+h/2)).Add(part.Min), Score: score})
	}
	return people
}

// distinct keeps the surest of the boxes that mostly cover each other.
func distinct(people []Person) []Person {
	area := func(r image.Rectangle) float64 { return float64(r.Dx() * r.Dy()) }
	slices.SortStableFunc(people, func(a, b Person) int { return cmp.Compare(b.Score, a.Score) })
	var kept []Person
	for _, p := range people {
		covers := func(q Person) bool {
			both := area(p.Box.Intersect(q.Box))
			return both > maxOverlap*(area(p.Box)+area(q.Box)-both)
		}
		if !slices.ContainsFunc(kept, covers) {
			kept = append(kept, p)
		}
	}
	return kept
}
