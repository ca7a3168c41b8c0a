-- Windows that do not overlap: count each viewer's authors, then the authors at each count.
WITH pairs AS (
    SELECT (time // getvariable('step_ms') + 1)::INTEGER AS w, feed,
           hash(viewer) AS viewer, hash(author) AS author, count(*) AS times
    FROM impressions GROUP BY ALL
), levels AS (
    SELECT w, feed, viewer, times, count(*) AS n,
           count(positive) AS labelled, sum(positive)::BIGINT AS positive
    FROM pairs LEFT JOIN labels USING (author) GROUP BY ALL
), viewers AS (
    SELECT w, feed, viewer, sum(labelled) AS labelled, sum(positive) AS positive,
           1 - sum(times * n * (2 * at_least - n)) / (sum(n) * sum(times * n)) AS gini
    FROM (
        SELECT *, sum(n) OVER (
            PARTITION BY w, feed, viewer ORDER BY times DESC ROWS UNBOUNDED PRECEDING
        )::BIGINT AS at_least
        FROM levels
    )
    GROUP BY ALL
)
SELECT w::BIGINT * getvariable('step_ms'), feed, count(*), count_if(labelled > 0),
       sum(positive / nullif(labelled, 0)), sum(gini), count_if(2 * positive > labelled)
FROM viewers GROUP BY ALL;
