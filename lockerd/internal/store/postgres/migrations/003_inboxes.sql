ALTER TABLE pads ADD COLUMN member bigint NOT NULL DEFAULT 0;
CREATE INDEX pads_by_member ON pads (member) WHERE member != 0;

CREATE TABLE members (
	id          bigint PRIMARY KEY,
	token       bytea NOT NULL UNIQUE,
	name        text COLLATE "C" NOT NULL,
	sign_key    text NOT NULL,
	age_key     text NOT NULL,
	signature   text NOT NULL,
	joined_at   bigint NOT NULL,
	removed_at  bigint NOT NULL,
	quota_bytes bigint NOT NULL,
	pads        bigint NOT NULL,
	bytes       bigint NOT NULL
);
CREATE INDEX members_by_name ON members (name);
CREATE UNIQUE INDEX names_in_use ON members (name) WHERE removed_at = 0;

CREATE TABLE invitations (
	name        text COLLATE "C" PRIMARY KEY,
	secret      bytea NOT NULL,
	expires_at  bigint NOT NULL,
	quota_bytes bigint NOT NULL
);

CREATE TABLE tasks (
	pad_id           text COLLATE "C" PRIMARY KEY,
	sender           bigint NOT NULL,
	addressee        bigint NOT NULL,
	sender_name      text NOT NULL,
	addressee_name   text NOT NULL,
	created_micros   bigint NOT NULL,
	deferrals        bigint NOT NULL,
	state            text NOT NULL,
	ending           text NOT NULL,
	closed           boolean NOT NULL,
	claim            bigint NOT NULL,
	round_claim      bigint NOT NULL,
	claim_key        bytea,
	holder           text NOT NULL,
	lease_seconds    bigint NOT NULL,
	lease_end_millis bigint NOT NULL,
	lapses           bigint NOT NULL,
	message_count    bigint NOT NULL,
	sender_unread    boolean NOT NULL,
	worker_unread    boolean NOT NULL,
	version          bigint NOT NULL,
	updated_at       bigint NOT NULL
);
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
	task        text COLLATE "C" NOT NULL,
	seq         bigint NOT NULL,
	pad_id      text COLLATE "C" NOT NULL UNIQUE,
	head        bytea NOT NULL,
	kind        text NOT NULL,
	role        text NOT NULL,
	total_bytes bigint NOT NULL,
	created_at  bigint NOT NULL,
	PRIMARY KEY (task, seq)
);
