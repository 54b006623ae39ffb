package mcp

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/job"
)

const (
	rootsKey     = "roots"
	rootsTimeout = 10 * time.Second
)

// clientRoots returns the folders that the client confines itself to, if any.
// A stateless client can only be asked by a reply, which is returned as ask;
// it then repeats the call with the answer.
func (c *call) clientRoots(ctx context.Context) (dirs []string, ask *sdk.CallToolResult, err error) {
	if c.peer.capabilities.RootsV2 == nil {
		return nil, nil, nil
	}
	list, answered := c.params.InputResponses[rootsKey].(*sdk.ListRootsResult)
	if !answered && c.peer.stateless() {
		return nil, &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{rootsKey: &sdk.ListRootsParams{}}}, nil
	}
	if !answered {
		ctx, cancel := context.WithTimeout(ctx, rootsTimeout)
		defer cancel()
		list, err = c.peer.session.ListRoots(ctx, nil)
		if wire, ok := errors.AsType[*jsonrpc.Error](err); ok && wire.Code == jsonrpc.CodeMethodNotFound {
			return nil, nil, nil
		}
		if err != nil {
			return nil, nil, job.Errorf(job.CodeUnavailable, "the client declares roots but did not list them: %v", err).
				WithHint("Paths cannot be checked without them. Try again.")
		}
	}
	for _, root := range list.Roots {
		if root == nil {
			continue
		}
		if u, err := url.Parse(root.URI); err == nil && u.Scheme == "file" && filepath.IsAbs(u.Path) && !c.elsewhere(u.Path) {
			dirs = append(dirs, filepath.Clean(u.Path))
		}
	}
	return dirs, nil, nil
}

// elsewhere reports whether a root is a folder of another machine. The holder of
// a named token commonly sits at one, and its client declares the project that
// is open there; to obey that would be to refuse every path of this machine.
func (c *call) elsewhere(root string) bool {
	if c.origin.Caller == "" {
		return false
	}
	_, err := os.Stat(root)
	return errors.Is(err, os.ErrNotExist)
}
