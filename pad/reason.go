package pad

import (
	"maps"
	"slices"
)

// Reason says exactly why a daemon refused a request. It travels in a [Problem],
// and programs branch on it. A later daemon may send reasons that are not listed here.
type Reason string

// The reasons for refusing a request. Unless a comment says otherwise, nothing was stored.
const (
	MalformedRequest Reason = "malformed_request"
	InvalidField     Reason = "invalid_field"
	EmptyPayload     Reason = "empty_payload"
	InvalidEnvelope  Reason = "invalid_envelope"
	BodyTooLarge     Reason = "body_too_large"
	SliceTooLarge    Reason = "slice_too_large"
	BodyTooSlow      Reason = "body_too_slow"
	UnknownRoute     Reason = "unknown_route"
	WrongMethod      Reason = "wrong_method"

	BadCreateToken Reason = "bad_create_token"
	BadWriteKey    Reason = "bad_write_key"
	BadTicket      Reason = "bad_ticket"
	LeaseOver      Reason = "lease_over"
	ReadOnlyDaemon Reason = "read_only_daemon"
	WebPageWrite   Reason = "web_page_write"

	UnknownPad      Reason = "unknown_pad"
	UnknownTicket   Reason = "unknown_ticket"
	PadSealed       Reason = "pad_sealed"
	PadExpired      Reason = "pad_expired"
	PadPurged       Reason = "pad_purged"
	PadInconsistent Reason = "pad_inconsistent"
	TooManyBlocks   Reason = "too_many_blocks"
	TooManyBytes    Reason = "too_many_bytes"
	TooManyTickets  Reason = "too_many_tickets"
	StaleHead       Reason = "stale_head"
	KeyReused       Reason = "idempotency_key_reused"

	MalformedProof  Reason = "malformed_proof"
	PaymentRefused  Reason = "payment_refused"
	PaymentPending  Reason = "payment_pending"
	PaymentRedeemed Reason = "payment_redeemed"
	PaymentNodeDown Reason = "payment_node_down"

	BadMemberToken   Reason = "bad_member_token"
	InvitationNeeded Reason = "invitation_needed"
	NameTaken        Reason = "name_taken"
	UnknownMember    Reason = "unknown_member"
	TooManyMembers   Reason = "too_many_members"
	MemberQuotaFull  Reason = "member_quota_full"

	UnknownTask    Reason = "unknown_task"
	WrongRole      Reason = "wrong_role"
	ClaimLost      Reason = "claim_lost"
	TaskOpen       Reason = "task_open"
	TaskEnded      Reason = "task_ended"
	ThreadMoved    Reason = "thread_moved"
	ThreadFull     Reason = "thread_full"
	InboxFull      Reason = "inbox_full"
	PadInThread    Reason = "pad_in_thread"
	TooManyWaiters Reason = "too_many_waiters"

	RateLimited Reason = "rate_limited"
	Overloaded  Reason = "overloaded"
	StoreFull   Reason = "store_full"
	StoreFailed Reason = "store_failed" // The write may or may not have been kept.
)

// answer is how a reason appears over HTTP. The codes are those of the Python package.
type answer struct {
	status int
	code   string
}

var (
	badRequest    = answer{400, "bad_request"}
	unauthorized  = answer{401, "unauthorized"}
	forbidden     = answer{403, "forbidden"}
	notFound      = answer{404, "not_found"}
	conflict      = answer{409, "conflict"}
	gone          = answer{410, "gone"}
	tooLarge      = answer{413, "payload_too_large"}
	unprocessable = answer{422, "unprocessable"}
	rateLimited   = answer{429, "rate_limited"}
	noRoom        = answer{507, "insufficient_storage"}
)

var answers = map[Reason]answer{
	MalformedRequest: badRequest,
	InvalidField:     unprocessable,
	EmptyPayload:     badRequest,
	InvalidEnvelope:  badRequest,
	BodyTooLarge:     tooLarge,
	SliceTooLarge:    tooLarge,
	BodyTooSlow:      {408, "timeout"},
	UnknownRoute:     notFound,
	WrongMethod:      {405, "method_not_allowed"},

	BadCreateToken: unauthorized,
	BadWriteKey:    unauthorized,
	BadTicket:      unauthorized,
	LeaseOver:      forbidden,
	ReadOnlyDaemon: {403, "read_only"},
	WebPageWrite:   forbidden,

	UnknownPad:      notFound,
	UnknownTicket:   notFound,
	PadSealed:       conflict,
	PadExpired:      gone,
	PadPurged:       gone,
	PadInconsistent: {409, "inconsistent_pad"},
	TooManyBlocks:   conflict,
	TooManyBytes:    conflict,
	TooManyTickets:  conflict,
	StaleHead:       {412, "precondition_failed"},
	KeyReused:       unprocessable,

	MalformedProof:  badRequest,
	PaymentRefused:  {402, "payment_refused"},
	PaymentPending:  {402, "payment_pending"},
	PaymentRedeemed: conflict,
	PaymentNodeDown: {502, "bad_gateway"},

	BadMemberToken:   unauthorized,
	InvitationNeeded: forbidden,
	NameTaken:        conflict,
	UnknownMember:    notFound,
	TooManyMembers:   conflict,
	MemberQuotaFull:  noRoom,

	UnknownTask:    notFound,
	WrongRole:      forbidden,
	ClaimLost:      conflict,
	TaskOpen:       conflict,
	TaskEnded:      conflict,
	ThreadMoved:    conflict,
	ThreadFull:     conflict,
	InboxFull:      conflict,
	PadInThread:    conflict,
	TooManyWaiters: conflict,

	RateLimited: rateLimited,
	Overloaded:  {503, "overloaded"},
	StoreFull:   noRoom,
	StoreFailed: {503, "unavailable"},
}

// Status returns the HTTP status that goes with the reason, or 0 for an unknown reason.
func (r Reason) Status() int { return answers[r].status }

// Code returns the broader "error" code that goes with the reason, or "" for an unknown reason.
func (r Reason) Code() string { return answers[r].code }

// IsCode reports whether daemons give this "error" code with this HTTP status.
func IsCode(status int, code string) bool {
	return slices.Contains(slices.Collect(maps.Values(answers)), answer{status, code})
}
