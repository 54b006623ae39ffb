package main

import "context"

// A crowd is separate HTTP clients, each of which runs one echo job.
type crowd struct {
	lines  []*line
	cancel context.CancelFunc
	// done is closed once every client has ended, and err is then the first failure.
	done chan struct{}
	err  error
}

// startCrowd starts all the clients at once.
func startCrowd(ctx context.Context, gateway endpoint, revision string, size int) *crowd {
	c := &crowd{done: make(chan struct{})}
	ctx, c.cancel = context.WithCancel(ctx)
	for range size {
		c.lines = append(c.lines, gateway.newLine())
	}
	go func() {
		defer close(c.done)
		c.err = fanOut(ctx, size, size, func(ctx context.Context, n int) error {
			client, err := c.lines[n].connect(ctx, revision)
			if err != nil {
				return err
			}
			defer client.close()
			report, err := client.runJob(ctx, "echo", args{"n": n})
			if err != nil {
				return err
			}
			return checkResult(report, n)
		})
	}()
	return c
}

// wait returns nil once each client has got its own result.
func (c *crowd) wait() error {
	<-c.done
	return c.err
}

// vanish ends the clients. Their lines are cut first, so no goodbye gets out.
func (c *crowd) vanish() {
	for _, line := range c.lines {
		line.cut()
	}
	c.cancel()
	<-c.done
}
