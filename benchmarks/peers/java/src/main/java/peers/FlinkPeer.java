package peers;

import it.unimi.dsi.fastutil.ints.Int2ObjectOpenHashMap;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Arguments: broker, topic, accounts, a name for the run, a folder for state.
 *
 * <p>The topic is keyed by viewer already, so the job is one chain with no shuffle, and no record
 * is serialized. Its operator state fits the source's splits as long as the parallelism stays.
 */
public final class FlinkPeer {
    public static void main(String[] arguments) throws Exception {
        Labels.load(arguments[2]);
        Configuration settings = Configuration.fromMap(Map.of(
                "pipeline.object-reuse", "true",
                "execution.checkpointing.interval", "10 s",
                "execution.checkpointing.dir", Path.of(arguments[4]).toUri().toString(),
                "io.tmp.dirs", arguments[4],
                "restart-strategy.type", "none",
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1",
                "rest.bind-address", "127.0.0.1",
                "taskmanager.memory.network.min", "4 mb",
                "taskmanager.memory.network.max", "4 mb"));
        KafkaSource<Page> source = KafkaSource.<Page>builder()
                .setBootstrapServers(arguments[0])
                .setTopics(arguments[1])
                .setGroupId(arguments[3])
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setProperties(Fetching.settings())
                .setProperty("register.consumer.metrics", "false")
                .setDeserializer(new Parse())
                .build();
        int cores = Runtime.getRuntime().availableProcessors();
        var flink = StreamExecutionEnvironment.createLocalEnvironment(cores, settings);
        flink.fromSource(source, WatermarkStrategy.noWatermarks(), "impressions")
                .process(new Count())
                .sinkTo(new DiscardingSink<>());
        flink.execute(arguments[3]);
    }

    private static final class Parse implements KafkaRecordDeserializationSchema<Page> {
        private transient Page page;

        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Page> out) {
            if (page == null) {
                page = new Page();
            }
            out.collect(page.read(record.partition(), record.value()));
        }

        @Override
        public TypeInformation<Page> getProducedType() {
            return TypeInformation.of(Page.class);
        }
    }

    private static final class Count extends ProcessFunction<Page, String>
            implements CheckpointedFunction {
        private final Int2ObjectOpenHashMap<Tally> tallies = new Int2ObjectOpenHashMap<>();
        private transient ListState<byte[]> saved;

        @Override
        public void processElement(Page page, Context context, Collector<String> out) {
            tally(page.partition).take(page);
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) throws Exception {
            saved.clear();
            for (Tally tally : tallies.values()) {
                for (Chunk chunk : tally.chunks) {
                    saved.add(chunk.toBytes());
                }
            }
        }

        @Override
        public void initializeState(FunctionInitializationContext context) throws Exception {
            var descriptor = new ListStateDescriptor<>("chunks", byte[].class);
            saved = context.getOperatorStateStore().getListState(descriptor);
            for (byte[] bytes : saved.get()) {
                Chunk chunk = Chunk.of(bytes);
                tally(chunk.partition).restore(chunk);
            }
        }

        private Tally tally(int partition) {
            return tallies.computeIfAbsent(partition, unused -> new Tally(expired -> {}));
        }
    }
}
