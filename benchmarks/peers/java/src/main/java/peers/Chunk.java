package peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Some impressions of one feed and step: a viewer's key, then those of the authors seen, and so on.
 * Chunks say what to take out when a step expires, and are all the state that has to be saved.
 */
final class Chunk {
    /** Small, since Kafka Streams serializes the filling chunk for every record. */
    static final int USUAL_KEYS = 128;

    private static final int HEADER_BYTES = 24;

    final long number, step;
    final int partition;
    final String feed;
    final long[] keys;
    int size;

    Chunk(long number, long step, int partition, String feed, int capacity) {
        this.number = number;
        this.step = step;
        this.partition = partition;
        this.feed = feed;
        keys = new long[capacity];
    }

    byte[] toBytes() {
        byte[] name = feed.getBytes(UTF_8), bytes = new byte[HEADER_BYTES + name.length + 8 * size];
        ByteBuffer out = wrap(bytes).putLong(number).putLong(step).putInt(partition);
        out.putInt(name.length).put(name).asLongBuffer().put(keys, 0, size);
        return bytes;
    }

    static Chunk of(byte[] bytes) {
        ByteBuffer in = wrap(bytes);
        long number = in.getLong(), step = in.getLong();
        int partition = in.getInt();
        byte[] name = new byte[in.getInt()];
        int size = in.get(name).remaining() / 8;
        Chunk chunk = new Chunk(number, step, partition, new String(name, UTF_8), size);
        in.asLongBuffer().get(chunk.keys);
        chunk.size = size;
        return chunk;
    }

    private static ByteBuffer wrap(byte[] bytes) {
        return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }
}
