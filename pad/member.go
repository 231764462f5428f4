package pad

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// MemberTokenPrefix starts a member's token, which tells it from a create token.
const MemberTokenPrefix = "plm_"

// NewMemberToken returns a token to join with. The member makes it, so that a join
// whose reply was lost can be repeated.
func NewMemberToken() string { return MemberTokenPrefix + NewSecret() }

// IsMemberToken reports whether a credential has the form of a member's token. A ticket that
// happens to start like one is shorter.
func IsMemberToken(credential string) bool {
	return strings.HasPrefix(credential, MemberTokenPrefix) && len(credential) == len(MemberTokenPrefix)+secretLength
}

// secretLength is that of what [NewSecret] returns.
const secretLength = 43

const maxNameLength = 64

// namePattern leaves the length out, since a counted repeat is slow to compile and every program starts with this.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// ParseName returns a member's name in lower case, the one spelling that is stored and compared.
func ParseName(text string) (string, error) {
	if len(text) > maxNameLength || !namePattern.MatchString(text) {
		return "", fmt.Errorf("%.80q is not a name: use 1 to 64 letters, digits, '-' or '_', "+
			"starting with a letter or a digit", text)
	}
	return strings.ToLower(text), nil
}

// Card holds a member's public keys. A daemon only stores it, and each client checks it.
type Card struct {
	Name string `json:"name"`
	// SignKey is an SSH public key, as in an authorized_keys file.
	SignKey string `json:"sign_key"`
	// AgeKey is the age recipient to which the member's pads are encrypted.
	AgeKey string `json:"age_key"`
	// Signature is the SSH signature of [Card.Statement] by SignKey.
	Signature string `json:"signature"`
}

// Statement is the text by which a signing key vouches for the name and the age key.
func (c Card) Statement() []byte {
	return fmt.Appendf(nil, "padlock-member/1\nname %s\nage %s\n", c.Name, c.AgeKey)
}

// JoinRequest is the body of POST /v1/members. The new token is the request's credential.
type JoinRequest struct {
	Card
	// Invitation is the secret of an [Invitation], where the daemon asks for one.
	Invitation string `json:"invitation,omitempty"`
}

// Member is what a daemon tells one member about another.
type Member struct {
	Card
	JoinedAt int64 `json:"joined_at"`
	// Removed says that the member has lost its access, and that nobody has taken the name since.
	Removed bool `json:"removed,omitempty"`
}

// MemberList answers GET /v1/members.
type MemberList struct {
	Members []Member `json:"members"`
}

// Invitation lets one new member join a daemon under one name.
type Invitation struct {
	Name, Secret string
	// Daemon is the base URL to join, or is empty if the operator gave none.
	Daemon string
}

const invitationPrefix = "padlock-invite."

// String returns the invitation as one word, which no shell or chat alters.
func (i Invitation) String() string {
	daemon := base64.RawURLEncoding.EncodeToString([]byte(i.Daemon))
	return invitationPrefix + i.Name + "." + daemon + "." + i.Secret
}

// IsInvitation reports whether text is meant as an invitation, whole or not.
func IsInvitation(text string) bool { return strings.Contains(text, invitationPrefix) }

// ParseInvitation reads an invitation, with any spaces, line breaks or quotes that
// it has picked up. Its error does not quote the secret.
func ParseInvitation(text string) (Invitation, error) {
	damaged := errors.New("the invitation is cut short or damaged; copy all of it again")
	_, text, _ = strings.Cut(strings.Join(strings.Fields(text), ""), invitationPrefix)
	parts := strings.Split(strings.TrimRight(text, "\"'`>.”’"), ".")
	if len(parts) != 3 || len(parts[2]) != secretLength || !IsID(parts[2]) {
		return Invitation{}, damaged
	}
	name, nameErr := ParseName(parts[0])
	daemon, daemonErr := base64.RawURLEncoding.DecodeString(parts[1])
	if nameErr != nil || daemonErr != nil {
		return Invitation{}, damaged
	}
	return Invitation{Name: name, Secret: parts[2], Daemon: string(daemon)}, nil
}
