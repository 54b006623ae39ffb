package mcp

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolq/job"
	"toolq/toolsets"
)

// An endpoint is one toolset's routes at one path.
type endpoint struct {
	*httpServer
	toolset toolsets.Toolset
	methods map[string]toolsets.Route
}

// addRoutes serves the toolsets' routes. Manifests have none, so they never change.
func (s *httpServer) addRoutes(mux *http.ServeMux) {
	for _, set := range s.cfg.Catalog.View().Toolsets {
		paths := map[string]endpoint{}
		for _, route := range set.Routes {
			if _, known := paths[route.Path]; !known {
				paths[route.Path] = endpoint{s, set, map[string]toolsets.Route{}}
			}
			paths[route.Path].methods[route.Method] = route
		}
		delete(paths, s.Path) // MCP may have been given that very path
		for path, e := range paths {
			mux.Handle(path, s.admit(e.serve))
		}
	}
}

func (e endpoint) serve(w http.ResponseWriter, r *http.Request, caller *httpCaller) {
	names := caller.origin.Toolsets
	if offered := slices.Contains(names, e.toolset.Name) || len(names) == 0 && !e.toolset.OptIn; !offered {
		writeFailure(w, job.Errorf(job.CodeNotFound, "%s belongs to a toolset that is not offered to this caller", r.URL.Path))
		return
	}
	route, known := e.methods[r.Method]
	if !known {
		methods := strings.Join(slices.Sorted(maps.Keys(e.methods)), ", ")
		w.Header().Set("Allow", methods)
		writeJSON(w, http.StatusMethodNotAllowed, failureOf(job.Errorf(job.CodeInvalid, "%s takes only %s", r.URL.Path, methods)))
		return
	}
	body, err := readBody(w, r)
	if err != nil {
		writeFailure(w, job.Errorf(job.CodeInvalid, "reading the request: %v", err))
		return
	}
	if len(body) > maxMessageBytes {
		writeJSON(w, http.StatusRequestEntityTooLarge, failureOf(job.Errorf(job.CodeInvalid, "the body is larger than the limit of %d bytes", maxMessageBytes)))
		return
	}
	result, err := route.Serve(r.Context(), &toolsets.RouteCall{
		Call:  toolsets.Call{Arguments: body, Origin: caller.origin, Catalog: e.cfg.Catalog},
		Query: r.URL.Query(), Client: clientAddress(r, e.ClientHeader),
	})
	if err != nil {
		writeFailure(w, err)
		return
	}
	writeJSON(w, http.StatusOK, result)
}

// readBody returns a request's body, or one byte more than a message may have.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const uploadTime = time.Minute

	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(uploadTime)) // every real connection has deadlines
	body, err := io.ReadAll(io.LimitReader(r.Body, maxMessageBytes+1))
	_ = control.SetReadDeadline(time.Time{})
	return body, err
}

// clientAddress returns the address that a trusted proxy's header gives, or
// else the socket's. Only the header's last entry is the proxy's own: the
// client may have sent the others.
func clientAddress(r *http.Request, header string) string {
	entries := strings.Join(r.Header.Values(header), ",")
	last := strings.TrimSpace(entries[strings.LastIndexByte(entries, ',')+1:])
	// CloudFront adds the port even to an IPv6 address, and without brackets.
	if i := strings.LastIndexByte(last, ':'); i > 0 && strings.EqualFold(header, "CloudFront-Viewer-Address") {
		last = strings.Trim(last[:i], "[]")
	}
	for _, text := range []string{last, r.RemoteAddr} {
		if withPort, err := netip.ParseAddrPort(text); err == nil {
			text = withPort.Addr().String()
		}
		if addr, err := netip.ParseAddr(text); err == nil {
			return addr.WithZone("").Unmap().String()
		}
	}
	return r.RemoteAddr
}

func writeFailure(w http.ResponseWriter, err error) {
	body, status := failureOf(err), http.StatusInternalServerError
	switch body.Code {
	case job.CodeInvalid:
		status = http.StatusBadRequest
	case job.CodeForbidden:
		status = http.StatusForbidden
	case job.CodeNotFound:
		status = http.StatusNotFound
	case job.CodeConflict:
		status = http.StatusConflict
	case job.CodeUnavailable:
		status = http.StatusServiceUnavailable
	}
	if throttled, ok := errors.AsType[toolsets.Throttled](err); ok {
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", strconv.Itoa(int(throttled.Wait().Seconds())))
	}
	writeJSON(w, status, body)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	data, err := job.Marshal(value)
	if err != nil {
		writeFailure(w, job.Errorf(job.CodeBadResult, "the result is not JSON: %v", err))
		return
	}
	w.Header().Set("Content-Type", mediaJSON)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(data) // the client may be gone
}
