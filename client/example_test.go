package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/lockerd"
	"github.com/padlock-kit/padlock/pad"
)

// scratchDaemon gives an example a client and a daemon of its own. A program
// would call client.FromEnv.
func scratchDaemon() (c *client.Client, stop func()) {
	dir, err := os.MkdirTemp("", "padlock")
	if err != nil {
		log.Fatal(err)
	}
	config := lockerd.DefaultConfig()
	config.Port, config.DBPath = 0, filepath.Join(dir, "locker.db")
	running, err := lockerd.Start(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	if c, err = client.New(client.Config{URL: running.URL}); err != nil {
		log.Fatal(err)
	}
	return c, func() { running.Close(); os.RemoveAll(dir) }
}

// A writer deposits a pad, and a reader who has only its link verifies it.
func Example() {
	c, stop := scratchDaemon()
	defer stop()
	ctx := context.Background()

	receipt, err := c.Deposit(ctx, []pad.Block{
		{Payload: []byte(`{"schema": "locker.handoff.v1", "task_id": "fix-login", "from_agent": "planner",
			"to_agent": "worker", "constraints": [], "artifacts": [], "budget_usd": null}`)},
		{Payload: []byte("The session cookie expires too early."), ContentType: "text/plain"},
	}, client.DepositOptions{})
	if err != nil {
		log.Fatal(err)
	}

	link, err := pad.ParseLink(receipt.Link.String())
	if err != nil {
		log.Fatal(err)
	}
	verified, err := c.ReadLink(ctx, link, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s\n", verified.Verdict(), verified.Blocks()[1].Payload)
	// Output: trusted_head_match: The session cookie expires too early.
}

// Naming the head that each block follows makes every append safe to repeat.
func ExampleClient_Append() {
	c, stop := scratchDaemon()
	defer stop()
	ctx := context.Background()

	created, err := c.Create(ctx, client.CreateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	blocks, _ := pad.Demo()
	var head pad.Hash
	for _, block := range blocks {
		if _, err := c.Append(ctx, created.PadID, created.WriteKey, block, &head); err != nil {
			log.Fatal(err)
		}
		head = head.Next(block.Payload)
	}
	seal, err := c.Seal(ctx, created.PadID, created.WriteKey, &head)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(seal.State, head)
	// Output: sealed 5f77fb573937fa35d50e36ad944a8bd500343bf808d2035b7c4c29a3de5b512b
}

// An archive verifies with no daemon, and one changed bit gives no payload.
func ExampleVerifyArchive() {
	c, stop := scratchDaemon()
	defer stop()
	verified, err := c.Read(context.Background(), pad.DemoID, client.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	archive, head := verified.Archive(), verified.Head()

	archive[len(archive)-5] ^= 1
	_, err = client.VerifyArchive(archive, &head)
	if wrong, ok := errors.AsType[*client.VerificationError](err); ok {
		fmt.Println(wrong.Cause, "after", wrong.BlocksVerified, "sound blocks")
	}
	// Output: chain_inconsistent after 2 sound blocks
}
