package chaos

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// A proxy is the network between one process and one server.
type proxy struct {
	net.Listener
	// target returns the server's address of the moment.
	target func() string
	// unfence renames the headers that fence a write, so that the server ignores them.
	unfence bool

	mu    sync.Mutex
	conns map[net.Conn]bool
	// stalls counts the faults that hold bytes back, and resumed tells of the end of one.
	stalls  int
	resumed sync.Cond
}

func newProxy(t *testing.T, target func() string, unfence bool) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{Listener: listener, target: target, unfence: unfence, conns: map[net.Conn]bool{}}
	p.resumed.L = &p.mu
	t.Cleanup(func() {
		p.Close()
		p.reset()
	})
	go func() {
		for {
			client, err := p.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target())
	if err != nil {
		client.Close()
		return
	}
	p.mu.Lock()
	p.conns[client], p.conns[server] = true, true
	p.mu.Unlock()
	go p.pass(server, client, false)
	p.pass(client, server, p.unfence)
}

func (p *proxy) pass(from, to net.Conn, unfence bool) {
	defer p.drop(from, to)
	var held []byte
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		p.mu.Lock()
		for p.stalls > 0 {
			p.resumed.Wait()
		}
		p.mu.Unlock()
		data := buf[:n]
		if unfence { // a header may be split between two reads, so only whole lines pass
			held = append(held, data...)
			end := bytes.LastIndexByte(held, '\n') + 1
			data, held = bytes.ReplaceAll(held[:end], []byte("Nats-Expected-"), []byte("Nope-Expected-")), held[end:]
		}
		if _, writeErr := to.Write(data); err != nil || writeErr != nil {
			return
		}
	}
}

func (p *proxy) drop(conns ...net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range conns {
		c.Close()
		delete(p.conns, c)
	}
}

// stall holds all bytes back, with no sign to either end, until resume is called.
func (p *proxy) stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalls++
}

func (p *proxy) resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalls--
	p.resumed.Broadcast()
}

// reset closes the connections, and loses what was held back.
func (p *proxy) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.conns {
		c.Close()
	}
}
