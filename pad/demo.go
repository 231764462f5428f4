package pad

// Demo returns the blocks of the demo pad. Clients pin its head, so these
// bytes never change.
func Demo() ([]Block, Chain) {
	blocks := []Block{
		{ContentType: "application/json", Payload: []byte(`{"schema": "locker.handoff.v1", "task_id": "demo-pad-v1", ` +
			`"from_agent": "lockerd-demo", "to_agent": "you", ` +
			`"constraints": ["read-only demo", "illustrates hash-chain integrity"], ` +
			`"artifacts": [{"name": "demo-payload.txt", "size": 45}], "budget_usd": 0.0}`)},
		{ContentType: "text/plain", Payload: []byte("Permanent read-only demo handoff pad.\n")},
		{ContentType: "text/plain", Payload: []byte("Read it freely: GET /v1/pads/demo-pad-v1/blocks\n")},
	}
	return blocks, Stamp(blocks)
}
