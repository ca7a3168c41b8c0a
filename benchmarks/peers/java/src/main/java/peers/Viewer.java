package peers;

import it.unimi.dsi.fastutil.longs.Long2IntOpenHashMap;
import java.util.Arrays;

/** What one viewer saw in the window. Each change takes constant time. */
final class Viewer {
    private final Long2IntOpenHashMap counts = new Long2IntOpenHashMap(32);
    /** At k, how many authors were seen more than k times. */
    private int[] levels = new int[4];
    /** The sum of the levels' squares, from which the Gini follows. */
    private long squares;

    int impressions, labelled, positive;

    void add(long author) {
        int level = counts.addTo(author, 1);
        if (level == levels.length) {
            levels = Arrays.copyOf(levels, 2 * level);
        }
        squares += 2L * levels[level]++ + 1;
        note(author, level, 1);
    }

    void remove(long author) {
        int level = counts.remove(author) - 1;
        if (level > 0) {
            counts.put(author, level);
        }
        squares -= 2L * --levels[level] + 1;
        note(author, level, -1);
    }

    double gini() {
        return 1 - squares / ((double) levels[0] * impressions);
    }

    private void note(long author, int level, int sign) {
        impressions += sign;
        if (level == 0) {
            long kind = author & Labels.KIND;
            labelled += kind == Labels.UNLABELLED ? 0 : sign;
            positive += kind == Labels.POSITIVE ? sign : 0;
        }
    }
}
