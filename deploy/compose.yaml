# In this folder: GRAFANA_ADMIN_PASSWORD=... docker compose up
name: feedskew

x-feedskew: &feedskew
  build: {context: .., dockerfile: deploy/Dockerfile}
  volumes: ["stack:/stack:ro"]
  environment:
    FEEDSKEW_CONFIG: feedskew.toml
    FEEDSKEW_KAFKA: kafka:19092
    FEEDSKEW_LISTEN: 0.0.0.0:9753
    # Inside a container, viewers can be looked up only with a token.
    FEEDSKEW_TOKEN: ${FEEDSKEW_TOKEN:-}
  depends_on:
    kafka: {condition: service_healthy}
    prepare: {condition: service_completed_successfully}

x-prepared: &prepared
  volumes: ["stack:/stack:ro"]
  depends_on:
    prepare: {condition: service_completed_successfully}

services:
  prepare:
    build: {context: .., dockerfile: deploy/Dockerfile}
    volumes: ["stack:/stack"]
    entrypoint: [python, /source/deploy/prepare.py]
    command: [/stack, "http://prometheus:9090", "worker-1:9753", "worker-2:9753"]

  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --list, --bootstrap-server, "kafka:19092"]
      interval: 5s
      timeout: 20s
      retries: 20

  worker-1:
    <<: *feedskew
    command: [worker]
    restart: on-failure
    ports: ["127.0.0.1:9753:9753"]

  worker-2:
    <<: *feedskew
    command: [worker]
    restart: on-failure
    ports: ["127.0.0.1:9754:9753"]

  source:
    <<: *feedskew
    command: [replay, impressions.parquet]

  prometheus:
    <<: *prepared
    image: prom/prometheus:v3.13.2
    command: [--config.file=/stack/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *prepared
    image: grafana/grafana:13.3.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?choose a password for Grafana}
      GF_PATHS_PROVISIONING: /stack/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /stack/dashboards/feedskew-overview.json
      # The Prometheus plugin would otherwise replace itself at start-up, which can fail.
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"

volumes:
  stack:
