ALTER TABLE pads ADD COLUMN member INTEGER NOT NULL DEFAULT 0;
CREATE INDEX pads_by_member ON pads (member) WHERE member != 0;

CREATE TABLE members (
	id          INTEGER PRIMARY KEY,
	token       BLOB NOT NULL UNIQUE,
	name        TEXT NOT NULL,
	sign_key    TEXT NOT NULL,
	age_key     TEXT NOT NULL,
	signature   TEXT NOT NULL,
	joined_at   INTEGER NOT NULL,
	removed_at  INTEGER NOT NULL,
	quota_bytes INTEGER NOT NULL,
	pads        INTEGER NOT NULL,
	bytes       INTEGER NOT NULL
) STRICT;
CREATE INDEX members_by_name ON members (name);
CREATE UNIQUE INDEX names_in_use ON members (name) WHERE removed_at = 0;

CREATE TABLE invitations (
	name        TEXT PRIMARY KEY,
	secret      BLOB NOT NULL,
	expires_at  INTEGER NOT NULL,
	quota_bytes INTEGER NOT NULL
) STRICT;

CREATE TABLE tasks (
	pad_id           TEXT PRIMARY KEY,
	sender           INTEGER NOT NULL,
	addressee        INTEGER NOT NULL,
	sender_name      TEXT NOT NULL,
	addressee_name   TEXT NOT NULL,
	created_micros   INTEGER NOT NULL,
	deferrals        INTEGER NOT NULL,
	state            TEXT NOT NULL,
	ending           TEXT NOT NULL,
	closed           INTEGER NOT NULL,
	claim            INTEGER NOT NULL,
	round_claim      INTEGER NOT NULL,
	claim_key        BLOB,
	holder           TEXT NOT NULL,
	lease_seconds    INTEGER NOT NULL,
	lease_end_millis INTEGER NOT NULL,
	lapses           INTEGER NOT NULL,
	message_count    INTEGER NOT NULL,
	sender_unread    INTEGER NOT NULL,
	worker_unread    INTEGER NOT NULL,
	version          INTEGER NOT NULL,
	updated_at       INTEGER NOT NULL
) STRICT;
-- Taking reads only the first three of these, which hold no finished task.
CREATE INDEX waiting_tasks ON tasks (addressee, deferrals, created_micros) WHERE state = 'waiting';
CREATE INDEX waiting_tasks_by_sender ON tasks (addressee, sender, deferrals, created_micros) WHERE state = 'waiting';
CREATE INDEX leases ON tasks (lease_end_millis) WHERE state = 'taken';
CREATE UNIQUE INDEX claims ON tasks (claim_key, addressee) WHERE claim_key IS NOT NULL;
CREATE INDEX sent_tasks ON tasks (sender, created_micros);
CREATE INDEX received_tasks ON tasks (addressee, created_micros);
CREATE INDEX news_for_senders ON tasks (sender, created_micros) WHERE sender_unread;
CREATE INDEX news_for_workers ON tasks (addressee, created_micros) WHERE worker_unread;

CREATE TABLE messages (
	task        TEXT NOT NULL,
	seq         INTEGER NOT NULL,
	pad_id      TEXT NOT NULL UNIQUE,
	head        BLOB NOT NULL,
	kind        TEXT NOT NULL,
	role        TEXT NOT NULL,
	total_bytes INTEGER NOT NULL,
	created_at  INTEGER NOT NULL,
	PRIMARY KEY (task, seq)
) STRICT, WITHOUT ROWID;
