CREATE TABLE pads (
	row         INTEGER PRIMARY KEY,
	id          TEXT NOT NULL UNIQUE,
	state       TEXT NOT NULL,
	write_key   BLOB NOT NULL,
	created_at  INTEGER NOT NULL,
	expires_at  INTEGER NOT NULL,
	sealed_at   INTEGER NOT NULL,
	max_blocks  INTEGER NOT NULL,
	max_bytes   INTEGER NOT NULL,
	head        BLOB NOT NULL,
	block_count INTEGER NOT NULL,
	total_bytes INTEGER NOT NULL
) STRICT;
CREATE INDEX open_pads ON pads (expires_at) WHERE state = 'open';

-- Blocks lie in order of arrival, so a batch fills few pages whatever pads it touches.
CREATE TABLE blocks (
	pad          INTEGER NOT NULL,
	seq          INTEGER NOT NULL,
	prev_hash    BLOB NOT NULL,
	hash         BLOB NOT NULL,
	created_at   INTEGER NOT NULL,
	content_type TEXT NOT NULL,
	payload      BLOB NOT NULL,
	UNIQUE (pad, seq)
) STRICT;

CREATE TABLE tickets (
	pad              INTEGER NOT NULL,
	id               TEXT NOT NULL,
	digest           BLOB NOT NULL,
	type             TEXT NOT NULL,
	created_at       INTEGER NOT NULL,
	lease_started_at INTEGER NOT NULL,
	revoked_at       INTEGER NOT NULL,
	PRIMARY KEY (pad, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE requests (
	key         BLOB NOT NULL UNIQUE,
	fingerprint BLOB NOT NULL,
	pad_id      TEXT NOT NULL
) STRICT;

CREATE TABLE redemptions (
	tx_hash    BLOB NOT NULL,
	payer      BLOB NOT NULL,
	payers     INTEGER NOT NULL,
	units      TEXT NOT NULL,
	pad_id     TEXT NOT NULL,
	created_at INTEGER NOT NULL,
	PRIMARY KEY (tx_hash, payer)
) STRICT, WITHOUT ROWID;

CREATE TABLE prices (since INTEGER PRIMARY KEY, units INTEGER NOT NULL) STRICT;

-- One row. The counts spare /health a scan.
CREATE TABLE totals (
	pads       INTEGER NOT NULL,
	open       INTEGER NOT NULL,
	sealed     INTEGER NOT NULL,
	not_before INTEGER NOT NULL
) STRICT;
INSERT INTO totals VALUES (0, 0, 0, 0);

-- Holds a row only while a failed store is being tried again.
CREATE TABLE probe (filler BLOB NOT NULL) STRICT;
