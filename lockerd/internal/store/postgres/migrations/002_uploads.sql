ALTER TABLE pads ADD COLUMN delete_at bigint NOT NULL DEFAULT 0;
CREATE INDEX mortal_pads ON pads (delete_at) WHERE delete_at > 0 AND state != 'purged';
CREATE INDEX live_pads ON pads (created_at) WHERE state != 'purged';
CREATE INDEX purged_pads ON pads (delete_at) WHERE state = 'purged';
CREATE INDEX requests_by_pad ON requests (pad_id);

-- Each row owns the blocks of a deposit that is still arriving.
CREATE TABLE uploads (
	key        bigint PRIMARY KEY, -- drawn from the sequence of pads.key
	keep_until bigint NOT NULL,
	bytes      bigint NOT NULL,
	pad_id     text COLLATE "C" NOT NULL UNIQUE
);

-- Purges used to leave tickets and requests behind, and to go on counting their room.
DELETE FROM tickets WHERE pad IN (SELECT key FROM pads WHERE state = 'purged');
DELETE FROM requests WHERE pad_id COLLATE "C" IN (SELECT id FROM pads WHERE state = 'purged');
ALTER TABLE totals ADD COLUMN purged bigint NOT NULL DEFAULT 0;
UPDATE totals SET bytes = 0;
UPDATE totals SET
	purged = (SELECT count(*) FROM pads WHERE state = 'purged'),
	bytes = (SELECT coalesce(sum(total_bytes + 200 * (1 + block_count)), 0) FROM pads WHERE state != 'purged') + 200 *
		((SELECT count(*) FROM tickets) + (SELECT count(*) FROM requests) + (SELECT count(*) FROM redemptions))
WHERE slot = 0;
