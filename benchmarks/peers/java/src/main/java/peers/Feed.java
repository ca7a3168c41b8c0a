package peers;

import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import java.util.ArrayDeque;

/** One feed's viewers on one partition, and running sums over them. */
final class Feed {
    /** Shares are summed as integers, so that taking one out leaves no trace. */
    private static final double ONE = 1L << 40;

    private final Long2ObjectOpenHashMap<Viewer> viewers = new Long2ObjectOpenHashMap<>();
    /** Viewers who left, all counters at zero. Using them again spares the old generation. */
    private final ArrayDeque<Viewer> spare = new ArrayDeque<>();
    private long labelledViewers, shares, ginis, illusions;

    /** The chunk that this feed's next impressions go to. */
    Chunk filling;

    /** Counts a chunk's keys from `start`, or with a sign of -1 takes them out. */
    void count(Chunk chunk, int start, int sign) {
        long[] keys = chunk.keys;
        for (int at = start; at < chunk.size; ) {
            long id = keys[at++];
            Viewer viewer = viewers.get(id);
            if (viewer == null) {
                viewer = spare.isEmpty() ? new Viewer() : spare.pop();
                viewers.put(id, viewer);
            } else {
                contribute(viewer, -1);
            }
            for (; at < chunk.size && (keys[at] & Labels.KIND) != Labels.VIEWER; at++) {
                if (sign > 0) {
                    viewer.add(keys[at]);
                } else {
                    viewer.remove(keys[at]);
                }
            }
            if (viewer.impressions == 0) {
                spare.push(viewers.remove(id));
            } else {
                contribute(viewer, 1);
            }
        }
    }

    boolean isEmpty() {
        return viewers.isEmpty();
    }

    String sums() {
        return viewers.size() + "," + labelledViewers + "," + shares / ONE + "," + ginis / ONE
                + "," + illusions;
    }

    private void contribute(Viewer viewer, int sign) {
        ginis += sign * (long) (ONE * viewer.gini());
        if (viewer.labelled > 0) {
            labelledViewers += sign;
            shares += sign * (long) (ONE * viewer.positive / viewer.labelled);
            illusions += 2 * viewer.positive > viewer.labelled ? sign : 0;
        }
    }
}
