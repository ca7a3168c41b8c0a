-- Sliding windows without copying each impression into every window. An impression is two changes,
-- where it enters and where it leaves; running sums turn these into changes of each viewer's
-- counters, and then of each feed's sums. Only an author whom a viewer saw again needs sorting.
CREATE TEMP TABLE seen AS
SELECT (time // getvariable('step_ms') + 1)::INTEGER AS enters, feed,
       hash(viewer, feed) AS viewer, hash(author) AS author
FROM impressions;

WITH repeated AS (
    SELECT xor(viewer, author) AS pair FROM seen GROUP BY pair HAVING count(*) > 1
), marked AS MATERIALIZED (
    -- Authors who were seen once are alike but for their label, and are counted together.
    SELECT feed, viewer, enters, pair, count(*)::INTEGER AS n,
           count(positive)::INTEGER AS labelled, coalesce(sum(positive), 0)::INTEGER AS positive
    FROM seen LEFT JOIN labels USING (author) LEFT JOIN repeated ON pair = xor(viewer, author)
    GROUP BY ALL
), changes AS NOT MATERIALIZED (
    SELECT marked.*, sign, enters + (sign < 0)::INTEGER * getvariable('span') AS w
    FROM marked, (VALUES (1), (-1)) AS signs(sign)
), counts AS (
    SELECT *, sum(sign * n) OVER (PARTITION BY pair ORDER BY w, sign ROWS UNBOUNDED PRECEDING)::INTEGER
              - (sign > 0)::INTEGER * n AS lower
    FROM changes WHERE pair IS NOT NULL
), level_changes AS (
    -- Level k holds the authors who were seen more than k times.
    SELECT feed, viewer, level, w, sum(n)::INTEGER AS n,
           sum(labelled)::INTEGER AS labelled, sum(positive)::INTEGER AS positive
    FROM (
        SELECT feed, viewer, w, 0 AS level,
               sign * n AS n, sign * labelled AS labelled, sign * positive AS positive
        FROM changes WHERE pair IS NULL
        UNION ALL
        SELECT feed, viewer, w, unnest(range(lower, lower + n)),
               sign, sign * sign(labelled), sign * sign(positive)
        FROM counts
    )
    GROUP BY ALL
), viewer_changes AS (
    SELECT feed, viewer, w, sum(n)::BIGINT AS impressions,
           sum(n * (2 * size - n))::BIGINT AS squares,
           sum(if(level = 0, n, 0))::BIGINT AS authors,
           sum(if(level = 0, labelled, 0))::BIGINT AS labelled,
           sum(if(level = 0, positive, 0))::BIGINT AS positive
    FROM (
        SELECT *, sum(n) OVER (PARTITION BY viewer, level ORDER BY w ROWS UNBOUNDED PRECEDING)::BIGINT AS size
        FROM level_changes
    )
    GROUP BY ALL
), viewers AS (
    SELECT feed, w, lead(w) OVER so_far AS until,
           sum(COLUMNS('impressions|squares|authors|labelled|positive')) OVER so_far::DOUBLE AS '\0'
    FROM viewer_changes
    WINDOW so_far AS (PARTITION BY viewer ORDER BY w ROWS UNBOUNDED PRECEDING)
), stretches AS (
    SELECT feed, w, until, count(*) AS viewers, count_if(labelled > 0) AS labelled_viewers,
           sum(positive / nullif(labelled, 0)) AS shares,
           sum(1 - squares / (authors * impressions)) AS ginis,
           count_if(2 * positive > labelled) AS illusions
    FROM viewers WHERE impressions > 0
    GROUP BY ALL
)
SELECT window_number * getvariable('step_ms'), feed, sum(viewers), sum(labelled_viewers),
       sum(shares), sum(ginis), sum(illusions)
FROM (SELECT *, unnest(range(w, until)) AS window_number FROM stretches)
WHERE window_number <= (SELECT max(enters) FROM marked)
GROUP BY ALL;
