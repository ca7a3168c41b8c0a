package peers;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** The sliding window of one partition, whose records come in time order. Both peers run this. */
final class Tally {
    private static final long STEP_MS = 3_600_000, SPAN = 24;

    /** Oldest first. */
    final ArrayDeque<Chunk> chunks = new ArrayDeque<>();

    private final Map<String, Feed> feeds = new HashMap<>();
    private final Consumer<Chunk> onExpiry;
    private long step, nextNumber;
    private boolean hasStarted;

    Tally(Consumer<Chunk> onExpiry) {
        this.onExpiry = onExpiry;
    }

    /** Takes saved chunks, oldest first. */
    void restore(Chunk chunk) {
        feed(chunk.feed).count(chunk, 0, 1);
        chunks.add(chunk);
        step = chunk.step;
        nextNumber = chunk.number + 1;
    }

    /** Prints the windows that the record closes. Returns the chunk that it changed, or null. */
    Chunk take(Page page) {
        if (!hasStarted) {
            hasStarted = true;
            System.out.println("started");
        }
        closeThrough(page.timeMs / STEP_MS + (page.isLast ? 1 : 0));
        if (page.isLast) {
            System.out.println("done");
        }
        return page.authors.isEmpty() ? null : add(page);
    }

    private Chunk add(Page page) {
        Feed feed = feed(page.feed);
        Chunk chunk = feed.filling;
        int authors = page.authors.size();
        if (chunk == null || chunk.step != step || chunk.size + authors >= chunk.keys.length) {
            int capacity = Math.max(Chunk.USUAL_KEYS, authors + 1);
            chunk = new Chunk(nextNumber++, step, page.partition, page.feed, capacity);
            chunks.add(feed.filling = chunk);
        }
        int start = chunk.size;
        chunk.keys[chunk.size++] = Labels.viewer(page.viewer);
        for (int item = 0; item < authors; item++) {
            chunk.keys[chunk.size++] = Labels.author(page.authors.getLong(item));
        }
        feed.count(chunk, start, 1);
        return chunk;
    }

    private void closeThrough(long window) {
        while (step < window && !chunks.isEmpty()) {
            long endMs = ++step * STEP_MS;
            feeds.forEach((name, feed) -> {
                if (!feed.isEmpty()) {
                    System.out.println(endMs + "," + name + "," + feed.sums());
                }
            });
            while (!chunks.isEmpty() && chunks.peek().step + SPAN <= step) {
                Chunk expired = chunks.remove();
                feed(expired.feed).count(expired, 0, -1);
                onExpiry.accept(expired);
            }
        }
        step = Math.max(step, window);
    }

    private Feed feed(String name) {
        return feeds.computeIfAbsent(name, unused -> new Feed());
    }
}
