package client_test

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

func TestNoLieGetsAPayloadThrough(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	blocks := blocksOf("first", "second")
	link := must(connect(daemon.URL).Deposit(t.Context(), blocks, client.DepositOptions{})).Link
	for _, lie := range testproxy.ReadLies(blocks) {
		t.Run(lie.Name, func(t *testing.T) {
			c, _ := through(t, daemon.URL, lie.Layers...)
			verified, err := c.Read(t.Context(), link.PadID, optionsOf(link))
			wrong := errorAs[*client.VerificationError](t, err)
			if verified != nil || string(wrong.Cause) != lie.Cause || strings.Contains(err.Error(), testproxy.Forged) {
				t.Errorf("got %v and %v, want only %s", verified, err, lie.Cause)
			}
		})
	}
}

func TestPagedReadsOfAnyShapeTakeFewRequests(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	full := strings.Repeat("\x01", pad.MaxBlockBytes)
	shapes := [][]string{
		nil, {full, full, full}, slices.Repeat([]string{"x"}, pad.MaxBlocks-1),
		slices.Concat([]string{full, full, full}, slices.Repeat([]string{"x"}, pad.MaxBlocks-4)),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 8 {
		var shape []string
		for room := pad.DefaultMaxPadBytes - len(envelope); room > 0; {
			size := min(room, 1+random.IntN(1<<random.IntN(17)))
			shape, room = append(shape, strings.Repeat("\xff", size)), room-size
		}
		shapes = append(shapes, shape)
	}
	for i, shape := range shapes {
		blocks := blocksOf(shape...)
		link := must(connect(daemon.URL).Deposit(t.Context(), blocks, client.DepositOptions{})).Link
		c, proxy := through(t, daemon.URL, testproxy.BaseRoutes)
		verified := must(c.Read(t.Context(), link.PadID, optionsOf(link)))
		if requests := len(proxy.Requests("/blocks")); !samePayloads(verified.Blocks(), blocks) || requests > 40 {
			t.Errorf("shape %d: %d of %d blocks in %d requests", i, len(verified.Blocks()), len(blocks), requests)
		}
	}
}

func TestAnHonestAppendDuringAReadIsNoFailure(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	writer, blocks := connect(daemon.URL), blocksOf("late")
	created := must(writer.Create(t.Context(), client.CreateOptions{}))
	must(writer.Append(t.Context(), created.PadID, created.WriteKey, blocks[0], nil))
	reader, _ := through(t, daemon.URL, testproxy.BaseRoutes,
		testproxy.On("/blocks", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			must(writer.Append(r.Context(), created.PadID, created.WriteKey, blocks[1], nil))
			next.ServeHTTP(w, r)
		}))
	verified := must(reader.Read(t.Context(), created.PadID, client.ReadOptions{Ticket: created.ReadTicket}))
	if !samePayloads(verified.Blocks(), blocks[:1]) || verified.Sealed() ||
		verified.Verdict() != client.InternalConsistencyOnly {
		t.Errorf("got %+v, want the open prefix", verified)
	}
}

func TestTheWriterReadsWithoutOpeningTheLease(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	for name, layers := range generations {
		c, _ := through(t, daemon.URL, layers...)
		receipt := must(c.Deposit(t.Context(), blocksOf("x"), client.DepositOptions{TicketType: pad.ReadOnce}))
		must(c.Read(t.Context(), receipt.Link.PadID, client.ReadOptions{WriteKey: receipt.WriteKey}))
		for _, ticket := range must(connect(daemon.URL).Tickets(t.Context(), receipt.Link.PadID, receipt.WriteKey)) {
			if ticket.ID == pad.TicketID(pad.DigestOf(receipt.Link.Ticket)) && ticket.LeaseExpiresAt != nil {
				t.Errorf("%s: the reader's lease is open", name)
			}
		}
		if access := must(c.ReadLink(t.Context(), receipt.Link, nil)).Access(); access.TicketType != pad.ReadOnce ||
			access.LeaseExpiresAt == 0 {
			t.Errorf("%s: the reader was told %+v", name, access)
		}
	}
}

func TestAnEmptyPadStillNeedsItsTicket(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	for name, layers := range generations {
		c, _ := through(t, daemon.URL, layers...)
		created := must(c.Create(t.Context(), client.CreateOptions{}))
		if verified := must(c.Read(t.Context(), created.PadID,
			client.ReadOptions{Ticket: created.ReadTicket})); verified.Head() != (pad.Hash{}) {
			t.Errorf("%s: head %s", name, verified.Head())
		}
		_, err := c.Read(t.Context(), created.PadID, client.ReadOptions{Ticket: "wrong"})
		if errorAs[*client.APIError](t, err).Status != http.StatusUnauthorized {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func archiveOf(blocks []pad.Block) ([]byte, pad.Hash) {
	chain := pad.Stamp(blocks)
	return pad.EncodeArchive(pad.Manifest{PadID: pad.DemoID, State: pad.Sealed, BlockCount: chain.Blocks,
		TotalBytes: chain.Bytes, HeadHash: chain.Head}, blocks), chain.Head
}

func TestAnArchiveSurvivesReencoding(t *testing.T) {
	archive, head := archiveOf(blocksOf(strings.Repeat("x", pad.MaxBlockBytes), "y"))
	verified := must(client.VerifyArchive(archive, &head))
	var written bytes.Buffer
	if err := verified.WriteArchive(&written); err != nil || !bytes.Equal(written.Bytes(), archive) ||
		!bytes.Equal(verified.Archive(), archive) {
		t.Errorf("the archive changed: %v", err)
	}
}

func FuzzOnlyTheTruePayloadsVerify(f *testing.F) {
	blocks, _ := pad.Demo()
	archive, head := archiveOf(blocks)
	f.Add(archive)
	f.Add(bytes.Replace(archive, []byte("freely"), []byte("warily"), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		if verified, err := client.VerifyArchive(data, &head); err == nil && !samePayloads(verified.Blocks(), blocks) {
			t.Errorf("verified %q", data)
		}
	})
}

func largestPad() []pad.Block {
	return blocksOf(slices.Repeat([]string{strings.Repeat("x", pad.MaxBlockBytes)},
		pad.LargestMaxPadBytes/pad.MaxBlockBytes-1)...)
}

func BenchmarkLargestPad(b *testing.B) {
	c, blocks := connect(testdaemon.Start(b).URL), largestPad()
	link := must(c.Deposit(b.Context(), blocks, client.DepositOptions{})).Link
	archive := must(c.ReadLink(b.Context(), link, nil)).Archive()
	run := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(archive)))
			b.ReportAllocs()
			for b.Loop() {
				work()
			}
		})
	}
	run("sha256", func() { pad.Hash{}.Next(archive) })
	run("verify", func() { _ = must(client.VerifyArchive(archive, &link.Head)) })
	run("read", func() { _ = must(c.ReadLink(b.Context(), link, nil)).Close() })
	run("deposit", func() { _ = must(c.Deposit(b.Context(), blocks, client.DepositOptions{})) })
}

func TestARefusedReadCarriesNoChallenge(t *testing.T) {
	t.Parallel()
	c, _ := through(t, testdaemon.Start(t).URL,
		testproxy.Answer("/export", 402, `{"recipient":"0xFORGED","network":"base","blocks":["unverified"]}`))
	_, err := c.Read(t.Context(), pad.DemoID, client.ReadOptions{})
	if refusal := errorAs[*client.APIError](t, err); refusal.Challenge != nil ||
		strings.Contains(refusal.Detail, "FORGED") {
		t.Errorf("got %q with the challenge %s", refusal.Detail, refusal.Challenge)
	}
}

func TestALinkToAPadThatHasGrownGivesTheBlocksUpToItsHead(t *testing.T) {
	t.Parallel()
	daemon, blocks := testdaemon.Start(t), blocksOf("named", "later", "latest")
	for name, layers := range generations {
		c, _ := through(t, daemon.URL, layers...)
		link := must(c.Deposit(t.Context(), blocks, client.DepositOptions{})).Link
		link.Head = blocks[1].Hash
		verified := must(c.ReadLink(t.Context(), link, nil))
		if !samePayloads(verified.Blocks(), blocks[:2]) || verified.LaterBlocks() != 2 || verified.Sealed() ||
			verified.Head() != link.Head || verified.Verdict() != client.TrustedHeadMatch {
			t.Errorf("%s: got %+v", name, verified)
		}
		must(client.VerifyArchive(verified.Archive(), &link.Head))
		_, err := c.Read(t.Context(), link.PadID, optionsOf(link))
		if errorAs[*client.VerificationError](t, err).Cause != client.ExpectedHeadMismatch {
			t.Errorf("%s: a read by id gave %v", name, err)
		}
		link.Head = pad.Hash{} // Every chain starts here, so it vouches for none.
		_, err = c.ReadLink(t.Context(), link, nil)
		if errorAs[*client.VerificationError](t, err).Cause != client.ExpectedHeadMismatch {
			t.Errorf("%s: the genesis hash gave %v", name, err)
		}
	}
}

func TestAWriteKeyIsNoTicket(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	receipt := must(connect(daemon.URL).Deposit(t.Context(), blocksOf("x"), client.DepositOptions{}))
	c, _ := through(t, daemon.URL, testproxy.Edit("/export", bytes.Clone)) // This proxy drops the reply's headers.
	must(c.Read(t.Context(), receipt.Link.PadID, optionsOf(receipt.Link)))
	_, err := c.Read(t.Context(), receipt.Link.PadID, client.ReadOptions{Ticket: receipt.WriteKey})
	if errorAs[*client.APIError](t, err).Status != http.StatusUnauthorized {
		t.Error(err)
	}
}

func TestTheDemoIsReadThroughAnEdgeThatRefusesExports(t *testing.T) {
	t.Parallel()
	c, _ := through(t, testdaemon.Start(t).URL, testproxy.Answer("/export", 403, `{"error":"forbidden","detail":"x"}`))
	if blocks, _ := pad.Demo(); !samePayloads(must(c.Read(t.Context(), pad.DemoID, client.ReadOptions{})).Blocks(),
		blocks) {
		t.Error("the demo changed")
	}
}

func TestALargeReadIsRepeatedIfCutAndRefusedIfChanged(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	blocks := blocksOf(slices.Repeat([]string{strings.Repeat("x", pad.MaxBlockBytes)}, 100)...)
	writer, _ := through(t, daemon.URL, testproxy.DropReply("/deposits", 1))
	link := must(writer.Deposit(t.Context(), blocks, client.DepositOptions{})).Link
	if pads := must(writer.Health(t.Context())).Pads.Total; pads != 2 {
		t.Errorf("there are %d pads, with the demo", pads)
	}

	c, proxy := through(t, daemon.URL, testproxy.CutReply("/export", 1))
	verified := must(c.Read(t.Context(), link.PadID, optionsOf(link)))
	if !samePayloads(verified.Blocks(), blocks) || len(proxy.Requests("/export")) != 2 {
		t.Errorf("%d blocks from %d requests", len(verified.Blocks()), len(proxy.Requests("/export")))
	}
	if err := verified.Close(); err != nil || verified.Blocks() != nil {
		t.Errorf("the pad is still readable after Close: %v", err)
	}

	c, _ = through(t, daemon.URL, testproxy.Edit("/export", func(body []byte) []byte {
		body[len(body)-2]++
		return body
	}))
	_, err := c.Read(t.Context(), link.PadID, optionsOf(link))
	if wrong := errorAs[*client.VerificationError](t, err); wrong.BlocksVerified != 100 {
		t.Errorf("%v after %d blocks", err, wrong.BlocksVerified)
	}
}
