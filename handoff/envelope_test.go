package handoff

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEnvelopeKeepsWhatItDoesNotKnow(t *testing.T) {
	raw := `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"a","to_agent":"b",` +
		`"constraints":[],"artifacts":[{"n":1.0}],` +
		`"budget_usd":1e999,"allowed_paths":[],"From_Agent":"mallory","z":9007199254740993}`
	envelope, err := ParseEnvelope([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	want := Envelope{
		Schema: "locker.handoff.v1", TaskID: "t", FromAgent: "a", ToAgent: "b", Constraints: []string{},
		Artifacts: []json.RawMessage{[]byte(`{"n":1.0}`)}, BudgetUSD: []byte("1e999"), AllowedPaths: []string{},
		Extra: map[string]json.RawMessage{"From_Agent": []byte(`"mallory"`), "z": []byte("9007199254740993")},
	}
	if diff := cmp.Diff(want, envelope); diff != "" {
		t.Error(diff)
	}
	if encoded, err := envelope.Encode(); err != nil || string(encoded) != raw {
		t.Errorf("Encode() = %s, %v", encoded, err)
	}
}

func TestEnvelopeWithOnlyNamesAllowsEveryPath(t *testing.T) {
	encoded, err := Envelope{TaskID: "t", FromAgent: "a", ToAgent: "b"}.Encode()
	if err != nil || bytes.Contains(encoded, []byte("allowed_paths")) {
		t.Fatalf("Encode() = %s, %v", encoded, err)
	}
	if envelope, err := ParseEnvelope(encoded); err != nil || envelope.AllowedPaths != nil {
		t.Errorf("AllowedPaths = %#v, %v", envelope.AllowedPaths, err)
	}
}
