package peers;

import com.alibaba.fastjson2.util.Fnv;
import it.unimi.dsi.fastutil.HashCommon;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The accounts table, once for the process. A key holds a hash, and its kind in two low bits. */
final class Labels {
    static final long UNLABELLED = 0, NEGATIVE = 1, POSITIVE = 2, VIEWER = 3, KIND = 3;

    /** Open addressing in one array, so that a look-up misses the cache once at most. */
    private static long[] keys;

    /** From lines of `account,true` or `account,false`, under a header. */
    static void load(String path) throws IOException {
        List<String> lines = Files.readAllLines(Path.of(path));
        keys = new long[HashCommon.arraySize(lines.size(), 0.5f)];
        for (String line : lines.subList(1, lines.size())) {
            long key = key(Fnv.hashCode64(line.substring(0, line.indexOf(','))));
            keys[slot(key)] = key | (line.endsWith("true") ? POSITIVE : NEGATIVE);
        }
    }

    static long author(long hash) {
        long key = key(hash);
        return key | keys[slot(key)];
    }

    static long viewer(long hash) {
        return key(hash) | VIEWER;
    }

    private static long key(long hash) {
        return HashCommon.mix(hash) & ~KIND;
    }

    private static int slot(long key) {
        int mask = keys.length - 1, slot = (int) (key >>> 32) & mask;
        while (keys[slot] != 0 && (keys[slot] & ~KIND) != key) {
            slot = (slot + 1) & mask;
        }
        return slot;
    }
}
