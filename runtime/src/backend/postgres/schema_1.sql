-- A commit that keeps the status changes no indexed column, and the spare room lets it stay on its page (HOT).
CREATE TABLE {prefix}_threads (
    id            bigint GENERATED ALWAYS AS IDENTITY,
    incarnation   bigint NOT NULL,
    epoch         bigint NOT NULL,
    sequence      bigint NOT NULL,
    first         bigint NOT NULL,
    base          bigint NOT NULL,
    lease_ends_ms bigint NOT NULL,
    updated_ms    bigint NOT NULL,
    status        text COLLATE "C" NOT NULL,
    name          bytea PRIMARY KEY
) WITH (fillfactor = 70);
CREATE INDEX {prefix}_threads_by_status ON {prefix}_threads (status, name);

CREATE TABLE {prefix}_records (
    thread   bigint,
    sequence bigint,
    body     bytea NOT NULL,
    PRIMARY KEY (thread, sequence)
);

-- An embedding is a plain array, so pgvector may come and go.
CREATE TABLE {prefix}_items (
    created_ms bigint NOT NULL,
    updated_ms bigint NOT NULL,
    expires_ms bigint,
    norm       double precision,
    dimensions integer,
    address    bytea PRIMARY KEY,
    embedding  real[],
    body       bytea NOT NULL
);
ALTER TABLE {prefix}_items ALTER embedding SET STORAGE EXTERNAL;
CREATE INDEX {prefix}_items_by_expiry ON {prefix}_items (expires_ms) WHERE expires_ms IS NOT NULL;

-- A commit, or with `new_first` a replace. It says whether that is stored, by this call or an earlier one. Without
-- `bodies`, it takes the records that this transaction has put under the negated id of its process.
--
-- A function keeps its plans without a named statement, and each of its statements sees what was committed while the
-- one before waited for the head. A plan made while a table was small must not go on scanning it.
CREATE FUNCTION {prefix}_swap(
    thread_name bytea, old_incarnation bigint, old_epoch bigint, old_sequence bigint,
    new_incarnation bigint, new_epoch bigint, new_sequence bigint, new_base bigint, new_status text,
    lease_ms bigint, new_first bigint, new_updated_ms bigint, bodies bytea[]
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $function$
DECLARE
    now_ms    bigint := floor(date_part('epoch', clock_timestamp()) * 1000);
    before    bigint := coalesce(new_first - 1, old_sequence, 0);
    thread_id bigint;
BEGIN
    IF old_incarnation IS NULL THEN
        INSERT INTO {prefix}_threads (name, incarnation, epoch, sequence, first, base, status, lease_ends_ms, updated_ms)
        VALUES (thread_name, new_incarnation, new_epoch, new_sequence, coalesce(new_first, 1), new_base, new_status,
            coalesce(now_ms + lease_ms, 0), coalesce(new_updated_ms, now_ms))
        ON CONFLICT (name) DO NOTHING RETURNING id INTO thread_id;
    ELSE
        UPDATE {prefix}_threads SET incarnation = new_incarnation, epoch = new_epoch, sequence = new_sequence,
            first = coalesce(new_first, first), base = new_base, status = new_status,
            lease_ends_ms = coalesce(now_ms + lease_ms, 0), updated_ms = coalesce(new_updated_ms, now_ms)
        WHERE name = thread_name AND incarnation = old_incarnation AND epoch = old_epoch AND sequence = old_sequence
        RETURNING id INTO thread_id;
    END IF;
    IF thread_id IS NULL THEN
        IF bodies IS NULL THEN
            DELETE FROM {prefix}_records WHERE thread = -pg_backend_pid();
        END IF;
        RETURN EXISTS (SELECT FROM {prefix}_threads
            WHERE name = thread_name AND incarnation = new_incarnation AND epoch = new_epoch AND sequence = new_sequence);
    END IF;
    IF new_first IS NOT NULL THEN
        DELETE FROM {prefix}_records WHERE thread = thread_id;
    END IF;
    IF bodies IS NULL THEN
        UPDATE {prefix}_records SET thread = thread_id WHERE thread = -pg_backend_pid();
    ELSIF cardinality(bodies) = 1 THEN
        INSERT INTO {prefix}_records VALUES (thread_id, before + 1, bodies[1]);
    ELSIF cardinality(bodies) > 1 THEN
        INSERT INTO {prefix}_records
        SELECT thread_id, before + place, body FROM unnest(bodies) WITH ORDINALITY AS given (body, place);
    END IF;
    RETURN TRUE;
END
$function$;

CREATE FUNCTION {prefix}_delete(thread_name bytea, old_incarnation bigint, old_epoch bigint, old_sequence bigint)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $function$
DECLARE
    thread_id bigint;
BEGIN
    DELETE FROM {prefix}_threads WHERE name = thread_name
        AND (old_incarnation IS NULL OR incarnation = old_incarnation AND epoch = old_epoch AND sequence = old_sequence)
    RETURNING id INTO thread_id;
    DELETE FROM {prefix}_records WHERE thread = thread_id;
    RETURN thread_id IS NOT NULL;
END
$function$;

-- Much faster than the default, where the server has it.
BEGIN
    EXECUTE 'ALTER TABLE {prefix}_records ALTER body SET COMPRESSION lz4';
    EXECUTE 'ALTER TABLE {prefix}_items ALTER body SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported OR syntax_error THEN NULL;
END;

-- It may be missing, forbidden, or being created by another. Searches work without it.
BEGIN
    CREATE EXTENSION IF NOT EXISTS vector;
EXCEPTION WHEN OTHERS THEN NULL;
END;
