-- A fence refuses the writes of every term but the latest that has taken it. It needs PostgreSQL 11.
--
--   CALL take_fence('billing', token);      once, when a term begins, outside any transaction
--   SELECT check_fence('billing', token);   first in each transaction that writes
--
-- A token that is refused raises SQLSTATE CF001.

CREATE TABLE fence (name text PRIMARY KEY, token bigint NOT NULL);

-- Each of a term's transactions shares this advisory lock. Unlike a row's lock it shows in pg_locks,
-- which is how a successor finds them.
CREATE FUNCTION fence_lock(fence_name text, held bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT hashtextextended(fence_name, held) $$;

CREATE FUNCTION check_fence(fence_name text, held bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(fence_lock(fence_name, held));
    -- Under REPEATABLE READ, a plain read could see a token that has since been replaced. A locking read fails instead.
    PERFORM FROM fence WHERE name = fence_name AND token = held FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'token % does not hold the fence %', held, fence_name USING ERRCODE = 'CF001',
            HINT = 'A later term has taken it, or this term has not called take_fence.';
    END IF;
END $$;

CREATE PROCEDURE take_fence(fence_name text, held bigint)
LANGUAGE plpgsql AS $$
DECLARE
    latest bigint;
BEGIN
    -- This fails inside a caller's transaction, where a pause would keep the locks below for ever.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    INSERT INTO fence VALUES (fence_name, held) ON CONFLICT DO NOTHING;
    SET LOCAL lock_timeout = '200ms';
    LOOP
        SELECT token INTO STRICT latest FROM fence WHERE name = fence_name;
        EXIT WHEN latest >= held;
        BEGIN
            PERFORM pg_advisory_xact_lock(fence_lock(fence_name, latest));
            UPDATE fence SET token = held WHERE name = fence_name AND token = latest;
        EXCEPTION WHEN lock_not_available THEN
            -- The earlier term's transactions have had their time. Ending their sessions rolls them back.
            PERFORM pg_terminate_backend(pid) FROM pg_locks
            WHERE locktype = 'advisory' AND mode = 'ShareLock' AND objsubid = 1
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND (classid::bigint << 32 | objid::bigint) = fence_lock(fence_name, latest);
        END;
    END LOOP;
    PERFORM check_fence(fence_name, held);
    COMMIT;
END $$;
