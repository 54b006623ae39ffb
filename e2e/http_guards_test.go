package e2e

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/broker"
	"toolq/internal/testkit"
	gateway "toolq/mcp"
	"toolq/producers"
	"toolq/toolsets"
)

func TestHTTPGuards(t *testing.T) {
	t.Parallel()
	w := serveWires(t, "", lab)
	for name, test := range map[string]func(*testing.T, *testkit.Site){
		"defaults": func(t *testing.T, _ *testkit.Site) { httpGuardsByDefault(t, w.server) },
		"lists":    httpTakesHostsAndOrigins, "no auth": httpServesLoopbackWithoutAToken, "TLS": httpServesTLS, "refusals": httpRefusesToStart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, w.For(t))
		})
	}
}

func httpGuardsByDefault(t *testing.T, server *testkit.Server) {
	p := probeOf(server)
	p.expect(t, http.StatusOK, `"serverInfo"`)
	for _, wrong := range []httpProbe{p.as(""), p.as("toolq_WRONG"), p.as(server.Token[:len(server.Token)-1]), p.with("Authorization", "Basic "+server.Token)} {
		if challenge := wrong.expect(t, http.StatusUnauthorized, "Bearer").Get("WWW-Authenticate"); !strings.HasPrefix(challenge, "Bearer") {
			t.Errorf("the challenge is %q", challenge)
		}
	}
	for _, host := range []string{"localhost", "LOCALHOST:1234", "[::1]:80"} {
		p.with("Host", host).expect(t, http.StatusOK, "")
	}
	for _, host := range []string{"evil.example", "localhost.evil.example:8931", "127.0.0.1.evil.example"} {
		p.with("Host", host).expect(t, http.StatusMisdirectedRequest, "--allowed-host")
		p.get("/metrics").with("Host", host).expect(t, http.StatusMisdirectedRequest, "")
	}
	p.with("Origin", "http://"+gatewayAddress(server)).expect(t, http.StatusOK, "")
	for _, origin := range []string{"https://evil.example", "http://127.0.0.1:1", "null"} {
		p.with("Origin", origin).expect(t, http.StatusForbidden, "--allowed-origin")
	}
}

func httpTakesHostsAndOrigins(t *testing.T, site *testkit.Site) {
	site.Env = []string{"MCP_HOST=localhost", "MCP_PORT=1", "MCP_ALLOWED_HOSTS=a.example:*, b.example:443", "MCP_ALLOWED_ORIGINS=https://app.example"}
	server := site.Serve("gateway") // whose --port comes before MCP_PORT
	if !strings.HasPrefix(server.URL, "http://localhost:") {
		t.Errorf("MCP_HOST is not in %s", server.URL)
	}
	p := probeOf(server)
	for host, status := range map[string]int{"a.example": 200, "a.example:9": 200, "b.example:443": 200, "b.example:9": 421, "xa.example": 421} {
		p.with("Host", host).expect(t, status, "")
	}
	p.with("Origin", "http://app.example").expect(t, http.StatusForbidden, "")
	preflight := p.as("").with("Origin", "https://app.example", "Access-Control-Request-Headers", "authorization")
	preflight.method = http.MethodOptions
	testkit.ToObject(t, preflight.expect(t, http.StatusNoContent, "")).
		Expect(t, "Access-Control-Allow-Origin.0", "https://app.example", "Access-Control-Allow-Headers.0", "authorization")

	server = site.Serve("gateway", "--host", "127.0.0.1", "--path", "/team",
		"--allowed-host", "c.example", "--allowed-host", "d.example", "--allowed-origin", "http://localhost:*")
	p = probeOf(server)
	p.with("Host", "d.example", "Origin", "http://localhost:3000").expect(t, http.StatusOK, "")
	p.with("Host", "a.example").expect(t, http.StatusMisdirectedRequest, "")
	p.with("Origin", "https://app.example").expect(t, http.StatusForbidden, "")
	p.get("/mcp").expect(t, http.StatusNotFound, "")
	testkit.HTTP(t, server.URL, server.Token, testkit.ClientConfig{}).Call("protocol_info", nil).Expect(t,
		"transport_security.allowed_hosts.0", "c.example", "transport_security.allowed_origins", []string{"http://localhost:*"})
}

func httpServesLoopbackWithoutAToken(t *testing.T, site *testkit.Site) {
	server := site.Serve("mcp", "--http", "--no-auth")
	probeOf(server).as("").expect(t, http.StatusOK, "")
	probeOf(server).as("").with("Host", "evil.example").expect(t, http.StatusMisdirectedRequest, "")
	c := testkit.HTTP(t, server.URL, "", testkit.ClientConfig{})
	c.Call("echo", args{"words": []string{"anybody"}}).Expect(t, "status", "succeeded")
	c.Call("protocol_info", nil).Expect(t, "transport_security.token_required", false)
}

func httpServesTLS(t *testing.T, site *testkit.Site) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(nil, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	server := site.Serve("gateway",
		"--tls-cert", site.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		"--tls-key", site.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))

	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(site.Read("cert.pem")))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	for _, revision := range taskRevisions {
		client := &http.Client{Transport: testkit.Bearer{Token: server.Token, Next: transport}}
		c := testkit.Connect(t, &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client}, testkit.ClientConfig{Revision: revision})
		c.Call("protocol_info", nil).Expect(t, "transport_security.tls", true)
		c.Call("echo", args{"words": []string{revision}}).Expect(t, "status", "succeeded")
		c.Fail("sh", args{"script": site.Path("key.pem")}).Expect(t, "error", containing("belongs to toolq itself"))
	}
	httpProbe{url: "http://" + gatewayAddress(server) + "/"}.get("/healthz").expect(t, http.StatusBadRequest, "HTTPS")
}

func httpRefusesToStart(t *testing.T, site *testkit.Site) {
	for complaint, flags := range map[string][]string{
		"needs a token":                {"--host", "0.0.0.0", "--no-auth"},
		"--tls-key":                    {"--tls-cert", "missing.pem"},
		"cannot be the gateway's path": {"--path", "/metrics"},
		"there is no toolset":          {"--toolsets", "lap"},
		"is not a host":                {"--allowed-host", "https://a.example"},
		"is not an origin":             {"--allowed-origin", "app.example"},
	} {
		if r := site.Run(append([]string{"gateway", "--port", "0"}, flags...)...); r.Code == 0 || !strings.Contains(r.Stderr, complaint) || r.Stdout != "" {
			t.Errorf("%q: %+v", flags, r)
		}
	}
}

// publicListener is on loopback, and claims to be on every address.
type publicListener struct{ net.Listener }

func (publicListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 8931} }

type warningInbox struct{ inbox[string] }

func (w *warningInbox) Write(line []byte) (int, error) {
	w.add(string(line))
	return len(line), nil
}

// connectBareBroker starts a broker within the test, and nothing else of toolq.
func connectBareBroker(t *testing.T) *broker.Conn {
	t.Helper()
	server, err := broker.StartServer(t.Context(), broker.ServerConfig{Dir: t.TempDir(), Token: "test", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	conn, err := server.Connect(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func TestHTTPOnAPublicAddress(t *testing.T) {
	t.Parallel()
	conn := connectBareBroker(t)
	serve := func(hosts ...string) (httpProbe, func() string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		var log warningInbox
		g := gateway.New(gateway.Config{
			Catalog: toolsets.NewCatalog(toolsets.CatalogConfig{}), Source: producers.New(conn, nil).Source(), Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		cfg := gateway.HTTPConfig{AllowedHosts: hosts, Authenticate: func(token string) (toolsets.Origin, bool) { return toolsets.Origin{}, token == "secret" }}
		var serving sync.WaitGroup
		serving.Go(func() {
			if err := g.ServeListener(t.Context(), publicListener{listener}, cfg); err != nil {
				t.Error(err)
			}
		})
		t.Cleanup(serving.Wait)
		return httpProbe{url: "http://" + listener.Addr().String() + "/mcp", token: "secret"}, func() string { return strings.Join(log.all(), "") }
	}

	open, warnings := serve()
	open.with("Host", "any.example").expect(t, http.StatusOK, "")
	open.with("Host", "any.example").as("").expect(t, http.StatusUnauthorized, "")
	open.with("Origin", "https://evil.example").expect(t, http.StatusForbidden, "")
	if !strings.Contains(warnings(), "--allowed-host") || !strings.Contains(warnings(), "--tls-cert") {
		t.Errorf("the warnings are %q", warnings())
	}

	listed, warnings := serve("team.example:*")
	listed.with("Host", "team.example:8931").expect(t, http.StatusOK, "")
	listed.with("Host", "any.example").expect(t, http.StatusMisdirectedRequest, "")
	if strings.Contains(warnings(), "--allowed-host") {
		t.Errorf("the warnings are %q", warnings())
	}
}
