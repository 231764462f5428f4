CREATE TABLE pads (
	key         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	created_at  bigint NOT NULL,
	expires_at  bigint NOT NULL,
	sealed_at   bigint NOT NULL,
	max_bytes   bigint NOT NULL,
	total_bytes bigint NOT NULL,
	max_blocks  integer NOT NULL,
	block_count integer NOT NULL,
	id          text COLLATE "C" NOT NULL UNIQUE,
	state       text NOT NULL,
	write_key   bytea NOT NULL,
	head        bytea NOT NULL
) WITH (fillfactor = 85); -- room for an append to rewrite its pad without touching an index
CREATE INDEX open_pads ON pads (expires_at) WHERE state = 'open';

CREATE TABLE blocks (
	pad          bigint NOT NULL,
	created_at   bigint NOT NULL,
	seq          integer NOT NULL,
	prev_hash    bytea NOT NULL,
	hash         bytea NOT NULL,
	content_type bytea NOT NULL, -- a header need not be UTF-8
	payload      bytea NOT NULL,
	PRIMARY KEY (pad, seq)
);
-- Compressing would spend the one resource that more daemons cannot add.
ALTER TABLE blocks ALTER payload SET STORAGE EXTERNAL;

CREATE TABLE tickets (
	pad              bigint NOT NULL,
	created_at       bigint NOT NULL,
	lease_started_at bigint NOT NULL,
	revoked_at       bigint NOT NULL,
	id               text COLLATE "C" NOT NULL,
	type             text NOT NULL,
	digest           bytea NOT NULL,
	PRIMARY KEY (pad, id)
);

CREATE TABLE requests (
	key         bytea PRIMARY KEY,
	fingerprint bytea NOT NULL,
	pad_id      text NOT NULL
);

CREATE TABLE redemptions (
	created_at bigint NOT NULL,
	payers     integer NOT NULL,
	tx_hash    bytea NOT NULL,
	payer      bytea NOT NULL,
	units      text NOT NULL,
	pad_id     text NOT NULL,
	PRIMARY KEY (tx_hash, payer)
);

CREATE TABLE prices (since bigint PRIMARY KEY, units bigint NOT NULL);

-- One row.
CREATE TABLE terms (not_before bigint NOT NULL);
INSERT INTO terms VALUES (0);

-- The store's totals are the sums of these columns. Each connection adds to the
-- slot of its process id, so that writers do not queue for one row.
CREATE TABLE totals (
	slot   integer PRIMARY KEY,
	pads   bigint NOT NULL DEFAULT 0,
	open   bigint NOT NULL DEFAULT 0,
	sealed bigint NOT NULL DEFAULT 0,
	bytes  bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);
INSERT INTO totals (slot) SELECT generate_series(0, 255);
