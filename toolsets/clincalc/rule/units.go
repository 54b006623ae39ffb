package rule

import (
	"math"
	"slices"
)

// Quantity is something measured, in each of the units that it is met in.
type Quantity []Unit

// Unit is one way of expressing a quantity.
type Unit struct {
	Name string
	// Size is the unit's size relative to the others of its quantity. It is
	// needed only by those that [Sheet.In] converts.
	Size float64
	// Low and High bound what is believable, in the very ill too. They are far
	// wider than a reference range, and lead only to warnings.
	Low, High float64
}

func (u Unit) believes(x float64) bool { return x >= u.Low && x <= u.High }

func (q Quantity) unit(name string) Unit {
	if i := slices.IndexFunc(q, func(u Unit) bool { return u.Name == name }); i >= 0 {
		return q[i]
	}
	return Unit{}
}

func (q Quantity) names() []string {
	names := make([]string, len(q))
	for i, u := range q {
		names[i] = u.Name
	}
	return names
}

// otherUnit returns " (is it in …?)" if x is believable only in another unit.
func (q Quantity) otherUnit(x float64, stated string) string {
	i := slices.IndexFunc(q, func(u Unit) bool { return u.believes(x) })
	if i < 0 || q.unit(stated).believes(x) {
		return ""
	}
	return " (is it in " + q[i].Name + "?)"
}

func (s *Sheet) unitOf(name string) string {
	in, _ := s.lookup(name)
	if in.unitFrom != "" {
		return s.Choice(in.unitFrom)
	}
	return in.unit
}

// In returns a [Measured] input in the given unit, or NaN if it or its unit is absent.
func (s *Sheet) In(name, unit string) float64 {
	in, v := s.lookup(name)
	stated := s.unitOf(name)
	switch stated {
	case unit:
		return v.number
	case "":
		return math.NaN()
	}
	return v.number * in.quantity.unit(stated).Size / in.quantity.unit(unit).Size
}

func (s *Sheet) queryUnlikelyValues() {
	for i := range s.calc.Inputs {
		in, v := &s.calc.Inputs[i], &s.values[i]
		if in.quantity == nil || !v.valid {
			continue
		}
		if unit := s.unitOf(in.Name); !in.quantity.unit(unit).believes(v.number) {
			s.Warnf("%s of %s is unlikely%s.", in.Name, s.Describe(in.Name), in.quantity.otherUnit(v.number, unit))
		}
	}
}
