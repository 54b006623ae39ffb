// Command toolq is a durable job queue for MCP tools.
package main

import (
	"os"

	"toolq/consumers/subprocess"
	"toolq/internal/cli"
)

func main() {
	subprocess.RunShim()
	os.Exit(cli.Main(os.Args[1:]))
}
