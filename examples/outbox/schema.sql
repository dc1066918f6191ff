-- Each shard's events are numbered from 1, with no gaps, in the order in which they committed.
CREATE TABLE outbox (
    shard   integer NOT NULL,
    number  bigint  NOT NULL,
    key     text    NOT NULL,
    payload jsonb   NOT NULL,
    PRIMARY KEY (shard, number)
);
