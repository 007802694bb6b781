// Usage: node write.cjs DIRECTORY
// Writes one small ROS 2 bag in each way that the writer has, and prints the files' paths. Message
// N is at N milliseconds. The even ones are on /chatter, and the odd ones on /status.
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { parse } = require("@foxglove/rosmsg");
const { MessageWriter } = require("@foxglove/rosmsg2-serialization");
const zstd = require("@foxglove/wasm-zstd");
const { McapWriter, TempBuffer } = require("@mcap/core");

const packedBy = (compression, pack) => ({
  chunkSize: 600,
  compressChunk: (data) => ({ compression, compressedData: pack(data) }),
});
const noSummary = {
  useStatistics: false,
  useSummaryOffsets: false,
  repeatSchemas: false,
  repeatChannels: false,
  useAttachmentIndex: false,
  useMetadataIndex: false,
  useChunkIndex: false,
};
const withZstd = packedBy("zstd", (data) => zstd.compress(data));
const ways = {
  plain: {},
  zstd: withZstd,
  // Foxglove's packages can only unpack LZ4.
  lz4: packedBy("lz4", (input) => execFileSync("lz4", ["-c"], { input })),
  no_chunks: { useChunks: false },
  no_chunks_or_summary: { useChunks: false, ...noSummary },
  no_summary: { ...withZstd, ...noSummary },
  no_message_index: { useMessageIndex: false },
  no_chunk_index: { useChunkIndex: false },
  no_statistics: { useStatistics: false },
  no_definitions_in_summary: { repeatSchemas: false, repeatChannels: false },
  out_of_order: { isShuffled: true },
};

async function write(path, options) {
  const buffer = new TempBuffer();
  const writer = new McapWriter({ writable: buffer, chunkSize: 200, ...options });
  await writer.start({ profile: "ros2", library: "foxglove" });
  const definition = "string data\n";
  const schemaId = await writer.registerSchema({
    name: "std_msgs/msg/String",
    encoding: "ros2msg",
    data: Buffer.from(definition),
  });
  const metadata = new Map([["offered_qos_profiles", ""]]);
  const channels = [
    await writer.registerChannel({ topic: "/chatter", messageEncoding: "cdr", schemaId, metadata }),
    await writer.registerChannel({ topic: "/status", messageEncoding: "json", schemaId: 0, metadata }),
  ];
  const cdr = new MessageWriter(parse(definition, { ros2: true }));
  for (let turn = 0; turn < 20; ++turn) {
    const number = options.isShuffled ? (turn * 7) % 20 : turn;
    const time = 1_700_000_000_000_000_000n + BigInt(number) * 1_000_000n;
    await writer.addMessage({
      channelId: channels[number % 2],
      sequence: 0,
      logTime: time,
      publishTime: 0n,
      data: number % 2 ? Buffer.from(`{"n":${number}}`) : cdr.writeMessage({ data: `n${number}` }),
    });
    if (turn !== 10) continue;
    await writer.addMetadata({ name: "rosbag2", metadata });
    const data = Buffer.from("fx: 500");
    await writer.addAttachment({ name: "camera", mediaType: "", logTime: time, createTime: 0n, data });
  }
  await writer.end();
  fs.writeFileSync(path, buffer.get());
  console.log(path);
}

async function main(directory) {
  await zstd.isLoaded;
  for (const [name, options] of Object.entries(ways)) await write(`${directory}/${name}.mcap`, options);
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
