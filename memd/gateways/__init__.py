"""The MQTT, HTTP and MCP doors."""
