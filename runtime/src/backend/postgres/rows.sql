CREATE TABLE {prefix}_rows (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    revision bigint NOT NULL,
    name     bytea NOT NULL UNIQUE,
    body     bytea NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE {prefix}_tags (row_id bigint NOT NULL, tag bytea PRIMARY KEY);
CREATE INDEX {prefix}_tags_by_row ON {prefix}_tags (row_id);

-- Stores a row, or without `new_revision` deletes it. It says whether that is done, by this call or an earlier one.
CREATE FUNCTION {prefix}_write_row(
    row_name bytea, old_revision bigint, new_revision bigint, new_body bytea, new_tags bytea[]
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $function$
DECLARE
    written bigint;
BEGIN
    IF old_revision IS NULL THEN
        INSERT INTO {prefix}_rows (name, revision, body) VALUES (row_name, new_revision, new_body)
        ON CONFLICT (name) DO NOTHING RETURNING id INTO written;
    ELSIF new_revision IS NULL THEN
        DELETE FROM {prefix}_rows WHERE name = row_name AND revision = old_revision RETURNING id INTO written;
    ELSE
        UPDATE {prefix}_rows SET revision = new_revision, body = new_body
        WHERE name = row_name AND revision = old_revision RETURNING id INTO written;
    END IF;
    IF written IS NULL THEN
        RETURN (SELECT revision FROM {prefix}_rows WHERE name = row_name) IS NOT DISTINCT FROM new_revision;
    END IF;
    DELETE FROM {prefix}_tags WHERE row_id = written AND tag <> ALL (new_tags);
    INSERT INTO {prefix}_tags SELECT written, unnest(new_tags) ON CONFLICT (tag) DO NOTHING;
    RETURN TRUE;
END
$function$;

-- The settings leave one plan, which walks the tags in order and stops at the limit, whatever the statistics say.
CREATE FUNCTION {prefix}_find_rows(first_tag bytea, end_tag bytea, at_most bigint, wants_body boolean)
RETURNS TABLE (found_tag bytea, found_name bytea, found_revision bigint, found_body bytea) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_hashjoin = off
SET enable_mergejoin = off SET plan_cache_mode = force_generic_plan AS $function$
BEGIN
    RETURN QUERY SELECT tag, name, revision, CASE WHEN wants_body THEN body ELSE ''::bytea END
    FROM {prefix}_tags, LATERAL (SELECT * FROM {prefix}_rows WHERE id = row_id LIMIT 1) AS tagged
    WHERE tag >= first_tag AND tag < end_tag ORDER BY tag LIMIT at_most;
END
$function$;
