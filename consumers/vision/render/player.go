package render

import (
	"image/color"
	"math"
	"sort"
)

// A waypoint is a place and when it is reached.
type waypoint struct {
	time float64
	at   Vec
}

// A player moves from waypoint to waypoint, at rest in each.
type player struct {
	facing  float64 // the sign of Y towards the net
	route   []waypoint
	strokes []waypoint // where the racket meets the shuttle
}

func (p *player) last() waypoint {
	if len(p.route) == 0 {
		return waypoint{}
	}
	return p.route[len(p.route)-1]
}

// walk goes to a place, to be there at time t.
func (p *player) walk(t float64, to Vec) {
	p.route = append(p.route, waypoint{max(t, p.last().time), to})
}

// run goes as far towards a place as can be run by time t.
func (p *player) run(t float64, to Vec) {
	from := p.last()
	p.walk(t, from.at.towards(to, min(1, runSpeed*(t-from.time)/to.sub(from.at).norm())))
}

func (p *player) wait(t float64) { p.walk(t, p.last().at) }

// stance returns where to stand for a stroke at the given point.
func (p *player) stance(contact Vec) Vec {
	return contact.flat().sub(Vec{-0.8, 0.6, 0}.mul(armReach * p.facing))
}

// leg returns the stretch of the route at time t, and the share of it that is done.
func (p *player) leg(t float64) (from, to waypoint, done float64) {
	i := sort.Search(len(p.route), func(i int) bool { return p.route[i].time > t })
	if i == 0 || i == len(p.route) {
		end := p.route[max(i-1, 0)]
		return end, end, 0
	}
	from, to = p.route[i-1], p.route[i]
	return from, to, ease((t - from.time) / (to.time - from.time))
}

func ease(t float64) float64 { return t * t * (3 - 2*t) }

func (p *player) at(t float64) Vec {
	from, to, done := p.leg(t)
	return from.at.towards(to.at, done)
}

// stride returns how far the right foot is ahead of the body at time t.
func (p *player) stride(t float64) Vec {
	const step = 0.9 // metres
	from, to, done := p.leg(t)
	way := to.at.sub(from.at)
	steps := math.Ceil(way.norm()/step + 1e-9)
	return way.mul(0.4 / steps * math.Sin(math.Pi*steps*done))
}

// racketHead returns where the racket is: held ready, or swung at the nearest stroke.
func (p *player) racketHead(t float64, ready Vec) Vec {
	const swing = 0.3 // seconds on each side of a stroke
	i := sort.Search(len(p.strokes), func(i int) bool { return p.strokes[i].time > t-swing })
	if i == len(p.strokes) || p.strokes[i].time > t+swing {
		return ready
	}
	stroke := p.strokes[i]
	contact := stroke.at.add(p.at(t).sub(p.at(stroke.time)))
	return ready.towards(contact, ease(1-math.Abs(t-stroke.time)/swing))
}

// pose returns the player's body and racket at time t.
func (p *player) pose(t float64, shirt color.RGBA) (body, racket []rod) {
	skin, hair, shorts, shoes := rgb(214, 164, 126), rgb(38, 30, 28), rgb(28, 30, 44), rgb(205, 210, 220)
	feet, stride := p.at(t), p.stride(t)
	bob := 0.012*math.Sin(5*t+p.facing) - 0.15*stride.norm()
	joint := func(right, ahead, up float64) Vec {
		return feet.add(Vec{-right * p.facing, ahead * p.facing, up + bob*up})
	}
	limb := func(from, to Vec, r0, r1 float64, c color.RGBA) {
		body = append(body, rod{ball{from, r0}, ball{to, r1}, c})
	}
	for _, side := range [...]float64{-1, 1} {
		hip, ankle := joint(0.09*side, 0, 0.92), joint(0.2*side, 0, 0.06).add(stride.mul(side))
		knee := hip.towards(ankle, 0.5).add(Vec{-0.03 * side * p.facing, 0.1 * p.facing, 0})
		limb(knee, ankle, 0.06, 0.04, skin)
		limb(hip, knee, 0.08, 0.06, skin)
		limb(hip, hip.towards(knee, 0.55), 0.1, 0.085, shorts)
		limb(ankle, ankle.add(Vec{Y: 0.13 * p.facing}), 0.055, 0.05, shoes)
	}
	head := p.racketHead(t, joint(0.5, 0.6, 1.3))
	hands := [...]Vec{joint(-0.33, 0.15, 0.98).add(stride.mul(0.5)), joint(0.25, 0.1, 1.1).towards(head, 0.5)}
	for i, side := range [...]float64{-1, 1} {
		shoulder := joint(0.19*side, 0.05, 1.43)
		elbow := shoulder.towards(hands[i], 0.55).add(Vec{-0.06 * side * p.facing, 0, -0.06})
		limb(elbow, hands[i], 0.04, 0.035, skin)
		limb(shoulder, elbow, 0.05, 0.04, skin)
		limb(shoulder, shoulder.towards(elbow, 0.5), 0.065, 0.055, shirt)
		limb(joint(0.05*side, 0, 1.03), joint(0.08*side, 0.05, 1.38), 0.115, 0.125, shirt)
	}
	limb(joint(0, 0.05, 1.54), joint(0, 0.08, 1.64), 0.045, 0.09, skin)
	limb(joint(0, 0.03, 1.7), joint(0, 0.03, 1.68+0.03*p.facing), 0.085, 0.085, hair)

	throat := hands[1].towards(head, 0.75)
	return body, []rod{
		{ball{hands[1], 0.012}, ball{throat, 0.007}, hair},
		{ball{throat, 0.06}, ball{head, 0.1}, color.RGBA{50, 52, 58, 80}},
	}
}
