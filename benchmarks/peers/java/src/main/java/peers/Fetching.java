package peers;

import java.util.Properties;

/** The consumer's settings in both peers. */
final class Fetching {
    static Properties settings() {
        Properties settings = new Properties();
        settings.put("isolation.level", "read_committed");
        settings.put("max.poll.records", "2000");
        settings.put("max.partition.fetch.bytes", String.valueOf(2 << 20));
        settings.put("receive.buffer.bytes", "-1");
        settings.put("fetch.max.wait.ms", "100");
        return settings;
    }
}
