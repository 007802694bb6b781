// Usage: node read.cjs FILE
// Prints each message as its topic, its schema's name and its decoded value. It reads the file
// twice, from its start and through its index, checking every CRC, and the two must agree.
const assert = require("node:assert");
const fs = require("node:fs");
const { parse } = require("@foxglove/rosmsg");
const { MessageReader } = require("@foxglove/rosmsg2-serialization");
const { McapIndexedReader, McapStreamReader } = require("@mcap/core");
const { loadDecompressHandlers, protobufFromBinaryDescriptor } = require("@mcap/support");

function decode(channel, schema, data) {
  switch (channel.messageEncoding) {
    case "cdr": {
      assert.equal(schema.encoding, "ros2msg");
      assert.match(schema.name, /^[a-z_]+\/msg\/[A-Z][A-Za-z0-9]*$/);
      const reader = new MessageReader(parse(Buffer.from(schema.data).toString(), { ros2: true }));
      const value = reader.readMessage(data);
      return reader.lastReadHadTrailingBytes() ? { ...value, trailing: true } : value;
    }
    case "json":
      if (schema) assert.equal(JSON.parse(Buffer.from(schema.data)).type, "object");
      return JSON.parse(Buffer.from(data));
    case "protobuf":
      return protobufFromBinaryDescriptor(schema.data).lookupType(schema.name).decode(data);
    default:
      return Buffer.from(data).toString("hex");
  }
}

function plain(name, value) {
  if (typeof value === "bigint") return value.toString();
  return ArrayBuffer.isView(value) ? Array.from(value) : value;
}

async function main(path) {
  const bytes = new Uint8Array(fs.readFileSync(path));
  const decompressHandlers = await loadDecompressHandlers();

  const stream = new McapStreamReader({ decompressHandlers, validateCrcs: true });
  stream.append(bytes);
  const streamed = [];
  for (let record; (record = stream.nextRecord()); ) {
    if (record.type === "Message") streamed.push(record);
  }
  assert.ok(stream.done());

  const readable = {
    size: async () => BigInt(bytes.length),
    read: async (offset, size) => bytes.slice(Number(offset), Number(offset + size)),
  };
  const file = await McapIndexedReader.Initialize({ readable, decompressHandlers });
  const indexed = [];
  for await (const message of file.readMessages({ validateCrcs: true })) indexed.push(message);
  assert.deepStrictEqual(indexed, streamed);
  assert.equal(file.statistics.messageCount, BigInt(indexed.length));
  const metadata = [];
  for await (const record of file.readMetadata()) metadata.push(record.name);
  assert.deepStrictEqual(metadata, ["latchbus.start", "latchbus.end"]);

  for (const message of indexed) {
    assert.ok(message.publishTime <= message.logTime);
    const channel = file.channelsById.get(message.channelId);
    const schema = file.schemasById.get(channel.schemaId);
    const value = JSON.stringify(decode(channel, schema, message.data), plain);
    console.log(channel.topic, schema?.name ?? "-", value);
  }
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
