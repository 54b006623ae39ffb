package daemon

import (
	"context"
	"errors"

	"toolq/broker"
	"toolq/job"
)

// Alone calls use with the installation's broker while no daemon runs on its
// home, and none can start.
func (s *Site) Alone(ctx context.Context, use func(*broker.Conn) error) error {
	if err := s.Home.Create(); err != nil {
		return err
	}
	release, err := s.claim(ctx, true)
	if errors.Is(err, errRunning) {
		return job.Errorf(job.CodeConflict, "%v", err).WithHint("`toolq stop` stops it.")
	} else if err != nil {
		return err
	}
	p := &process{Site: s, undo: []func(){func() { release(false) }}}
	defer p.unwind()
	if _, err := p.startBroker(ctx); err != nil {
		return err
	}
	var conn *broker.Conn
	if p.server != nil {
		conn, err = p.server.Connect(ctx, "toolq restore")
	} else {
		conn, err = s.connectExternal(ctx, "toolq restore")
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}
