// Package brokertest gives a test a real broker within its own process.
package brokertest

import (
	"context"
	"log/slog"
	"net/url"
	"strconv"
	"testing"

	"toolq/broker"
)

// Broker is an embedded server that a test can stop and start again.
type Broker struct {
	*broker.Server
	t   testing.TB
	cfg broker.ServerConfig
}

// Start starts a broker that lasts until the test ends. It asks for no token.
func Start(t testing.TB) *Broker { return start(t, true) }

// StartSynced is [Start] at full durability.
func StartSynced(t testing.TB) *Broker { return start(t, false) }

func start(t testing.TB, lazy bool) *Broker {
	t.Helper()
	b := &Broker{t: t, cfg: broker.ServerConfig{Dir: t.TempDir(), Lazy: lazy, Logger: slog.New(slog.DiscardHandler)}}
	b.Resume()
	address, _ := url.Parse(b.URL())
	b.cfg.Port, _ = strconv.Atoi(address.Port())
	t.Cleanup(func() { b.Stop() })
	return b
}

// Dir is the folder of the streams.
func (b *Broker) Dir() string { return b.cfg.Dir }

// Resume starts a stopped broker again, on the same port.
func (b *Broker) Resume() {
	b.t.Helper()
	var err error
	if b.Server, err = broker.StartServer(context.Background(), b.cfg); err != nil {
		b.t.Fatal(err)
	}
}

// Conn returns a new connection.
func (b *Broker) Conn() *broker.Conn {
	b.t.Helper()
	conn, err := b.Connect(b.t.Context(), b.t.Name())
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(conn.Close)
	return conn
}
