package mcp

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

// web is the page, exactly as it is served: there is no build step.
//
//go:embed web
var web embed.FS

// pagePrefix is where all of the page lies but its front door, which is "/".
const pagePrefix = "/page/"

// pagePolicy lets the page run its own files and talk to its own gateway, and
// nothing else. With no Trusted Types policy allowed, no text can become markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// addPage serves the web page. Its files need no token, since they hold no data:
// the page gets that from the MCP endpoint, as any client does.
func (s *httpServer) addPage(mux *http.ServeMux) {
	page := http.NewServeMux()
	page.HandleFunc("GET /{$}", s.serveIndex)
	page.HandleFunc("GET "+pagePrefix+"{file...}", serveAsset)
	page.HandleFunc("POST "+pagePrefix+"sign-in", s.signIn)
	guarded := func(w http.ResponseWriter, r *http.Request) {
		if status, why := s.guard.check(r); status != http.StatusOK {
			refuse(w, status, why)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", pagePolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		page.ServeHTTP(w, r)
	}
	mux.HandleFunc("/{$}", guarded)
	mux.HandleFunc(pagePrefix, guarded)
}

func (s *httpServer) serveIndex(w http.ResponseWriter, r *http.Request) {
	index, _ := web.ReadFile("web/index.html") // it is embedded
	settings := strings.NewReplacer("{{endpoint}}", html.EscapeString("."+s.Path), "{{needs-token}}", strconv.FormatBool(s.Authenticate != nil))
	sendFile(w, r, "text/html; charset=utf-8", []byte(settings.Replace(string(index))))
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// The system's own table of types may be missing or wrong, and browsers are strict about modules.
	mediaTypes := map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

	name := r.PathValue("file")
	data, err := web.ReadFile("web/" + name)
	if mediaType := mediaTypes[path.Ext(name)]; err == nil && mediaType != "" {
		sendFile(w, r, mediaType, data)
	} else {
		http.NotFound(w, r)
	}
}

// sendFile lets a browser keep a file, but has it ask each time whether toolq was upgraded.
func sendFile(w http.ResponseWriter, r *http.Request, mediaType string, data []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

// signIn trades the ticket in a link from `toolq ui` for a token.
func (s *httpServer) signIn(w http.ResponseWriter, r *http.Request) {
	const maxBytes, uploadTime = 1 << 10, 10 * time.Second

	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTime)) // every real connection has deadlines
	var request struct {
		Ticket string `json:"ticket"`
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBytes)).Decode(&request); err != nil {
		refuse(w, http.StatusBadRequest, `send {"ticket": "…"}, in at most 1 KiB`)
		return
	}
	var token string
	if s.Redeem != nil {
		token = s.Redeem(request.Ticket)
	}
	if token == "" {
		refuse(w, http.StatusForbidden, "that link has been used or has expired")
		return
	}
	w.Header().Set("Content-Type", mediaJSON)
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(map[string]string{"token": token}) // the client may be gone
}
