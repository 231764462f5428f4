// Package mcp serves Padlock's tools over the Model Context Protocol. It only
// decodes arguments and words results: the work is done by the packages that
// it calls.
//
// docs/mcp.md describes the tools. The rest of this comment gives the finer points of their results,
// which callers of the Python package rely on.
//
// # Results
//
// Each result is the same JSON as text and as structured content, since a host shows only one of them.
// A call that the host cancels gets no reply, and is skipped if it has not started. A blank optional
// argument counts as absent.
//
// Besides its verdict, integrity has chain_valid, blocks_verified, payloads, note and expected_head,
// which is {supplied, checked, matches, expected, observed, detail}. chain_valid is null if the chain
// could not be walked. A block is {seq, prev_hash, curr_hash, payload_utf8, payload_utf8_source,
// payload_b64, created_at}. A manifest's head_provenance sets the daemon's head, the recomputed one and
// the caller's side by side, and a deposit likewise gives head_source and server_head_hash.
//
// locker_receive serves later pages from its verified copy, which it keeps for ten minutes or until
// another long pad is opened. A part of an item has offset and continues. An envelope over 8,000 bytes,
// or one that a host's JSON parser might refuse, comes as a first item of the kind "envelope".
//
// # Failures
//
// Where the server refuses in the daemon's place, it gives the daemon's status: 422 for ttl_seconds or
// max_blocks, 400 for an envelope or an empty block, and 413 for a block that is too long. An append
// with no after_hash that gets no reply, and is not seen in the pad, is reported as uncertain and is not
// sent again.
//
// The partial.cause of a failed deposit depends on its partial.status:
//
//	not_created  invalid_request, daemon_unreachable, creation_refused
//	unknown      creation_outcome_unknown, creation_capabilities_unreadable
//	partial      append_refused, append_outcome_unknown, append_acknowledgment_mismatch, seal_refused,
//	             seal_outcome_unknown, seal_state_unexpected, seal_head_mismatch, mint_refused,
//	             mint_outcome_unknown
package mcp
