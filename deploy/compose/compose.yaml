# Needs REDIS_PASSWORD and MQTT_PASSWORD, of letters and digits, in a `.env` file beside this one.
name: memd

services:
  memd:
    build: ../..
    image: memd:0.2.0
    environment:
      MEMD_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379
      MEMD_MQTT_URL: mqtt://memd:${MQTT_PASSWORD:?}@mosquitto:1883
    ports: ["127.0.0.1:8080:8080"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on: [redis, mosquitto]

  redis:
    image: redis:8.8
    command: >-
      redis-server --requirepass ${REDIS_PASSWORD:?}
      --appendonly yes --appendfsync always --save "" --maxmemory-policy noeviction
      --stream-node-max-entries 1 --slowlog-log-slower-than -1
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped

  # Forgotten words stay in the append-only file until Redis writes a new one.
  rewrite:
    image: redis:8.8
    user: redis
    init: true
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    command: [sh, -c, "while sleep 600; do redis-cli -h redis BGREWRITEAOF; done"]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    depends_on: [redis]

  mosquitto:
    image: eclipse-mosquitto:2.0
    user: mosquitto
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?}
    command:
      - sh
      - -ec
      - |
        umask 077
        touch /mosquitto/data/passwords
        mosquitto_passwd -b /mosquitto/data/passwords memd "$$MQTT_PASSWORD"
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    ports: ["127.0.0.1:1883:1883"]
    volumes: ["../mosquitto:/mosquitto/config:ro", "mosquitto:/mosquitto/data"]
    restart: unless-stopped

volumes:
  redis:
  mosquitto:
