package console

import "context"

// awaitTurn holds an approved write back until the profile's earlier writes have
// ended. Decisions can overtake each other on their way from the hub, so each one
// names the write that was approved before it, which is after.
func (c *Console) awaitTurn(ctx context.Context, j *job, after string) error {
	c.mu.Lock()
	earlier := c.open[after]
	// A hub that has restarted knows of no earlier write, so the writes also take a lock.
	writing, known := c.writing[j.profile.Name]
	if !known {
		writing = make(chan struct{}, 1)
		c.writing[j.profile.Name] = writing
	}
	c.mu.Unlock()
	j.tell("it is approved, and waits for the profile's earlier writes to end")
	if earlier != nil && earlier != j {
		select {
		case <-earlier.done:
		case <-ctx.Done():
		}
	}
	select {
	case writing <- struct{}{}:
		j.endTurn = func() { <-writing }
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return denial("the console stopped before its turn came, so it did not run; make the request again")
	}
	return nil
}
