// Package vision scans a video of badminton: it finds the court, the camera's movement,
// the shuttle's flights, the rallies and the players.
//
// One goroutine decodes (package video) and another analyses. Each frame is looked at
// once, for the camera's movement (camera) and for spots that may be the shuttle (shuttle).
// The rest waits until a few seconds have gathered in a batch, whose pictures together show
// the court without its players: then the court is located (court), the spots are linked
// into arcs, and the people are found (players). Only arcs and people outlive their batch,
// so memory hardly grows with the video. At the end the arcs are cut into rallies (rallies).
//
// Only decoding needs OpenCV, and with it the build tag opencv. docs/vision.md has the
// measured accuracy, and what the method cannot do.
package vision
