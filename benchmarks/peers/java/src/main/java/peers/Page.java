package peers;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.alibaba.fastjson2.JSONFactory;
import com.alibaba.fastjson2.JSONReader;
import com.alibaba.fastjson2.util.Fnv;
import it.unimi.dsi.fastutil.longs.LongArrayList;

/** One record: a page, a single impression, or a replay's mark. Ids are hashed as they are read. */
public final class Page {
    private static final long TIME = Fnv.hashCode64("time"), VIEWER = Fnv.hashCode64("viewer");
    private static final long FEED = Fnv.hashCode64("feed"), AUTHOR = Fnv.hashCode64("author");
    private static final long ITEMS = Fnv.hashCode64("items");

    int partition;
    long timeMs;
    boolean isLast;
    String feed;
    long viewer;
    /** Empty in a mark. */
    final LongArrayList authors = new LongArrayList();

    private final JSONReader.Context context = JSONFactory.createReadContext();

    /** Overwrites this page, so that one serves for all records. */
    Page read(int partition, byte[] value) {
        this.partition = partition;
        authors.clear();
        if (value[0] == '{') {
            try (JSONReader json = JSONReader.of(value, context)) {
                readObject(json);
            }
            isLast = false;
        } else {
            String[] words = new String(value, US_ASCII).split(" ");
            timeMs = Long.parseLong(words[2]);
            isLast = words.length > 3;
        }
        return this;
    }

    private void readObject(JSONReader json) {
        json.nextIfObjectStart();
        while (!json.nextIfObjectEnd()) {
            long name = json.readFieldNameHashCode();
            if (name == AUTHOR) {
                authors.add(json.readValueHashCode());
            } else if (name == TIME) {
                timeMs = json.readInt64Value();
            } else if (name == VIEWER) {
                viewer = json.readValueHashCode();
            } else if (name == FEED) {
                feed = json.readString();
            } else if (name == ITEMS) {
                json.nextIfArrayStart();
                while (!json.nextIfArrayEnd()) {
                    readObject(json);
                }
            } else {
                json.skipValue();
            }
        }
    }
}
