package peers;

import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Arguments: broker, topic, accounts, a name for the run, a folder for state.
 *
 * <p>The logged store holds the chunks. Its cache merges the writes to one that is filling, so the
 * changelog gets about one record for each chunk, in the transaction that commits the offsets.
 */
public final class StreamsPeer {
    private static final String STORE = "chunks";

    public static void main(String[] arguments) throws Exception {
        Labels.load(arguments[2]);
        Properties settings = Fetching.settings();
        settings.remove("isolation.level"); // exactly-once processing sets it
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("application.id", arguments[3]);
        settings.put("state.dir", arguments[4]);
        settings.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", 10_000);
        settings.put("producer.transaction.timeout.ms", 60_000);
        settings.put("producer.batch.size", 512 << 10);
        settings.put("buffered.records.per.partition", 10_000);

        var bytes = Serdes.ByteArray();
        var store = Stores.keyValueStoreBuilder(
                Stores.inMemoryKeyValueStore(STORE), Serdes.Long(), bytes);
        Topology topology = new Topology()
                .addSource("impressions", bytes.deserializer(), bytes.deserializer(), arguments[1])
                .addProcessor("count", Count::new, "impressions")
                .addStateStore(store.withCachingEnabled(), "count");
        new KafkaStreams(topology, settings).start();
    }

    private static final class Count implements Processor<byte[], byte[], Void, Void> {
        private final Page page = new Page();
        private KeyValueStore<Long, byte[]> saved;
        private Tally tally;
        private int partition;

        @Override
        public void init(ProcessorContext<Void, Void> context) {
            partition = context.taskId().partition();
            saved = context.getStateStore(STORE);
            tally = new Tally(expired -> saved.put(expired.number, null));
            try (var chunks = saved.all()) {
                chunks.forEachRemaining(entry -> tally.restore(Chunk.of(entry.value)));
            }
        }

        @Override
        public void process(Record<byte[], byte[]> record) {
            Chunk changed = tally.take(page.read(partition, record.value()));
            if (changed != null) {
                saved.put(changed.number, changed.toBytes());
            }
        }
    }
}
