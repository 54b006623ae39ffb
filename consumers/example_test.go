package consumers_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/broker"
	"toolq/consumers"
	"toolq/producers"
	"toolq/toolsets"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A whole queue within one process, with a tool written in Go.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	server := must(broker.StartServer(ctx, broker.ServerConfig{Dir: dir, Token: "secret"}))
	defer server.Stop()
	conn := must(server.Connect(ctx, "example"))
	defer conn.Close()

	shout := &toolsets.Tool{
		Name: "shout", Pool: "text",
		Input: toolsets.Object(toolsets.Field{Name: "words", Required: true, Schema: &jsonschema.Schema{Type: "string"}}),
		Handler: func(_ context.Context, task toolsets.Task) (any, error) {
			return strings.ToUpper(task.Args().String("words")), nil
		},
	}
	catalog := toolsets.NewCatalog(toolsets.CatalogConfig{Builtin: toolsets.Only(toolsets.Toolset{Name: "text", Tools: []*toolsets.Tool{shout}})})
	worker := must(consumers.Start(ctx, consumers.Config{Conn: conn, Catalog: catalog, Pools: map[string]int{"text": 2}, JournalDir: dir}))
	defer worker.Stop(ctx)

	client := producers.New(conn, nil)
	j, _, err := client.Submit(ctx, must(catalog.Request(shout, toolsets.Args{"words": "hello"}, toolsets.Origin{})))
	j = must(client.Wait(ctx, must(j, err).ID))
	fmt.Println(j.Status, string(j.Result))
	// Output: succeeded "HELLO"
}
