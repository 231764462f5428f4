package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// patience is how long a daemon has to answer. Other commands wait longer, and retry.
const patience = 5 * time.Second

// fail adds a problem in the words, and with the hint, that any other command would give.
func (r *report) fail(name topic, subject string, err error) {
	r.add(name, broken, "%s%s", subject, show.Failure(err).Detail)
}

// checkMembers checks each membership that the settings leave open, and its daemon.
func (r *report) checkMembers(ctx context.Context, settings task.Settings) {
	settings.Client.RetryFor, settings.Client.Timeout = -1, patience
	daemon, err := client.New(settings.Client)
	if err != nil {
		r.fail(daemonTopic, "", err)
		return
	}
	mailboxes, unreadable := task.OpenMailboxes(settings)
	r.joined = len(mailboxes) > 0
	if !r.joined {
		r.checkDaemon(ctx, daemon)
	}
	answers := map[string]bool{}
	for _, mailbox := range mailboxes {
		daemon := mailbox.Client()
		if _, asked := answers[daemon.URL()]; !asked {
			answers[daemon.URL()] = r.checkDaemon(ctx, daemon)
		}
	}
	for _, mailbox := range mailboxes {
		r.checkMember(ctx, mailbox, answers[mailbox.Client().URL()])
	}
	switch _, err := task.OpenMailbox(settings); {
	case unreadable != nil:
		r.fail(memberTopic, "", unreadable)
	case handoff.OpenState(settings.Writer.StateDir).Dir() == "":
		r.add(memberTopic, broken, "there is no home folder to keep keys in; set HOME or PADLOCK_STATE_DIR")
	case errors.Is(err, task.ErrNotJoined):
		r.add(memberTopic, absent, "%s", show.Failure(err).Detail)
	case err != nil && settings.Reader.As != "":
		r.fail(memberTopic, "", err)
	case err != nil:
		r.add(memberTopic, absent, "you have several names, so give each command --as NAME, or set PADLOCK_AS")
	}
}

// checkDaemon reports whether the daemon can be asked about its members.
func (r *report) checkDaemon(ctx context.Context, daemon *client.Client) bool {
	health, err := daemon.Health(ctx)
	switch fault := task.Classify(err); {
	case fault.Kind == task.Unanswered && r.joined:
		r.add(daemonTopic, broken, "%v; start lockerd again, in the folder that holds its locker.db", err)
	case fault.Kind == task.Answered && !fault.MayPass():
		r.add(daemonTopic, broken, "%s is no daemon's address (%v); set LOCKER_URL to one, with no path",
			daemon.URL(), err)
	case err != nil:
		r.fail(daemonTopic, "", err)
	case !health.Database.Writable:
		r.add(daemonTopic, broken, "%s stores nothing new, because it is read-only or its store has failed; "+
			"see its log, or set LOCKER_URL to another", daemon.URL())
	case health.Status != "ok":
		r.add(daemonTopic, broken, "%s says that it is %.20q; its log gives the cause", daemon.URL(), health.Status)
	case !health.Offers(pad.FeatureInbox):
		r.add(daemonTopic, absent, "%s is version %.20s, which has no inboxes; upgrade it to send tasks",
			daemon.URL(), health.Version)
	default:
		r.add(daemonTopic, fine, "%s answers, and is version %.20s", daemon.URL(), health.Version)
	}
	return err == nil
}

func (r *report) checkMember(ctx context.Context, mailbox *task.Mailbox, daemonAnswers bool) {
	name := mailbox.Name()
	if daemonAnswers {
		r.checkColleagues(ctx, mailbox)
	}
	if err := mailbox.CheckKeys(); err != nil {
		r.fail(keysTopic, name+": ", err)
	} else {
		r.add(keysTopic, fine, "%s signs with %s", name, mailbox.Self().Fingerprint)
	}
}

// checkColleagues asks the daemon for its members, which also shows that it knows this one.
func (r *report) checkColleagues(ctx context.Context, mailbox *task.Mailbox) {
	name := mailbox.Name()
	colleagues, err := mailbox.Members(ctx)
	if client.ReasonOf(err) == pad.BadMemberToken {
		r.add(memberTopic, broken, "the daemon does not know %s. If lockerd was started in another folder, start it "+
			"again beside its old locker.db. Otherwise run 'padlock join %[1]s', or drop the name by deleting %s",
			name, mailbox.Folder())
		return
	} else if err != nil {
		r.fail(memberTopic, name+": ", err)
		return
	}
	r.add(memberTopic, fine, "%s has joined %s, which has %s", name, mailbox.Client().URL(),
		phrase.Count(len(colleagues), "member"))
	if r.colleagues == nil {
		r.colleagues = map[string]bool{}
	}
	for _, other := range colleagues {
		r.colleagues[other.Name] = true
		if other.Standing == task.KeyChanged {
			r.add(keysTopic, broken, "the key of %s is now %s, and %s pinned %s; if its owner confirms the new one, "+
				"run 'padlock members trust %[1]s %[2]s --as %[3]s'", other.Name, other.Fingerprint, name,
				other.PinnedFingerprint)
		}
	}
}

// checkKeySettings loads the keys that variables and flags name, if they name any.
func (r *report) checkKeySettings(settings task.Settings) {
	w, reader := settings.Writer, settings.Reader
	if strings.Join(slices.Concat(w.Recipients, reader.Identities), "")+w.SignKey+reader.AllowedSigners == "" {
		return
	}
	_, writerErr := w.Sender(nil, settings.Prompt)
	_, readerErr := reader.Policy(settings.Prompt)
	for _, err := range []error{writerErr, readerErr} {
		if err != nil {
			r.fail(keysTopic, "", err)
		}
	}
	if writerErr == nil && readerErr == nil {
		r.add(keysTopic, fine, "the keys that your settings name can be used")
	}
}
