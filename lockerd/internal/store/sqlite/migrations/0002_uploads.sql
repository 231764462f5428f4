ALTER TABLE pads ADD COLUMN delete_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX mortal_pads ON pads (delete_at) WHERE delete_at > 0 AND state != 'purged';
CREATE INDEX live_pads ON pads (created_at) WHERE state != 'purged';
CREATE INDEX purged_pads ON pads (delete_at) WHERE state = 'purged';
CREATE INDEX requests_by_pad ON requests (pad_id);

-- Each row owns blocks that no reader can see: those of a deposit that is still arriving,
-- or those of a purged pad. A keep_until of 0 means that they are being deleted.
CREATE TABLE hidden (
	row        INTEGER PRIMARY KEY, -- shares its numbers with pads.row
	pad_id     TEXT NOT NULL UNIQUE,
	keep_until INTEGER NOT NULL,
	bytes      INTEGER NOT NULL
) STRICT;

-- Purges used to leave tickets and requests behind.
INSERT INTO hidden SELECT row, id, 0, 0 FROM pads WHERE state = 'purged';

ALTER TABLE totals ADD COLUMN purged INTEGER NOT NULL DEFAULT 0;
UPDATE totals SET purged = (SELECT count(*) FROM pads WHERE state = 'purged');

-- The count of commits is also kept outside the file, which shows if the file has lost some.
ALTER TABLE totals ADD COLUMN commits INTEGER NOT NULL DEFAULT 0;
