package attest

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

// ClaimedStatus returns the status that a result claims, or false if the handoff is no result.
// Only a well-formed claim of success that agrees with its own run is [Completed].
func ClaimedStatus(result *handoff.Received) (Status, bool) {
	if len(result.Items) == 0 {
		return "", false
	}
	payload, err := result.Items[0].Bytes(pad.MaxBlockBytes)
	if err != nil || !resemblesAttestation(payload) {
		return "", false
	}
	a, err := Parse(payload)
	if err != nil || a.Status == Completed && !a.Verification.Passed() {
		return Failed, true
	}
	return a.Status, true
}

// resemblesAttestation reports whether a payload is meant as an attestation, even a faulty one.
func resemblesAttestation(payload []byte) bool {
	var keys map[string]jsontext.Value
	err := json.Unmarshal(payload, &keys, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return err == nil && keys["status"] != nil && keys["canonical_ref"] != nil
}
