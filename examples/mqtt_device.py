"""A device that reports over MQTT, and asks what is remembered. It does not import memd.

python examples/mqtt_device.py mqtt://thermostat:password@127.0.0.1:1883
"""

import asyncio
import json
import sys
from urllib.parse import urlsplit

import aiomqtt

TOPIC = "memd/thermostat"


async def main(url: str) -> None:
    broker = urlsplit(url)
    async with aiomqtt.Client(
        broker.hostname, broker.port or 1883, username=broker.username, password=broker.password
    ) as client:
        await client.subscribe(f"{TOPIC}/replies/display", qos=1)

        await client.publish(f"{TOPIC}/events", "The air filter was replaced today.", qos=1)
        # Under one key, each reading takes the place of the last.
        for degrees in 19, 21:
            reading = {"key": "temperature", "text": f"The hall is at {degrees} degrees."}
            await client.publish(f"{TOPIC}/events", json.dumps(reading), qos=1)

        question = {"query": "How warm is the hall?", "reply_to": "display", "wait_ms": 10_000}
        await client.publish(f"{TOPIC}/requests", json.dumps(question), qos=1)
        reply = await asyncio.wait_for(anext(client.messages), 30)
        print(json.loads(reply.payload)["context"])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "mqtt://127.0.0.1"))
